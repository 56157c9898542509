"""SQuAD, and which of its questions Du et al. and Zhou et al. put in which part."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from qgit_lib import corpora
from qgit_lib.errors import QgitError

SPLITS = ("du", "zhou")
PARTS = ("train", "dev", "test")
TRAIN_FILE, DEV_FILE = "squad/train-v1.1.json", "squad/dev-v1.1.json"
ZHOU_COLUMNS = ("source.txt", "bio", "target.txt")


@dataclass(frozen=True)
class Item:
    """A question about one answer in one paragraph."""

    id: str
    article: str
    context: str
    question: str
    answer: str
    answer_start: int

    @property
    def place(self) -> tuple[int, int]:
        """The characters of `context` at which the answer starts and ends."""
        return self.answer_start, self.answer_start + len(self.answer)


def files(split: str) -> list[str]:
    """The corpus files that determine `split`."""
    if split == "du":
        return [TRAIN_FILE, DEV_FILE, *(f"du/doclist-{part}.txt" for part in PARTS)]
    if split == "zhou":
        released = (f"zhou/dev.txt.shuffle.{part}.{name}" for part in PARTS[1:] for name in ZHOU_COLUMNS)
        return [TRAIN_FILE, DEV_FILE, *released]
    raise QgitError(f"Unknown split {split!r}. The splits are: {', '.join(SPLITS)}.")


def source_file(split: str, part: str) -> str:
    """The SQuAD file that a part is cut from. Du's test is from SQuAD train, whatever Li et al. say."""
    return TRAIN_FILE if part == "train" or (split, part) == ("du", "test") else DEV_FILE


def read_squad(path: Path) -> list[list[Item]]:
    """For each question, one item for each of its answers."""
    try:
        questions = [
            [
                Item(
                    qa["id"],
                    article["title"],
                    paragraph["context"],
                    qa["question"],
                    a["text"],
                    a["answer_start"],
                )
                for a in qa["answers"]
            ]
            for article in json.loads(path.read_text("utf-8-sig"))["data"]
            for paragraph in article["paragraphs"]
            for qa in paragraph["qas"]
        ]
        for first, *_ in questions:
            if not first.context.startswith(first.answer, first.answer_start):
                raise ValueError(f"the answer to {first.question!r} is not at its offset")
    except (ValueError, LookupError, TypeError) as error:
        raise QgitError(f"{path} is not a file of SQuAD 1.1: {error}.") from error
    return questions


def items(split: str, part: str) -> list[Item]:
    """Every item of one part of a split, before any filter."""
    files(split)  # refuses an unknown split
    if part not in PARTS:
        raise QgitError(f"Unknown part {part!r}. The parts are: {', '.join(PARTS)}.")
    questions = read_squad(corpora.locate(source_file(split, part)))
    if split == "zhou" and part != "train":
        return _zhou_items(questions, part)
    firsts = [answers[0] for answers in questions]
    if split == "zhou":
        return firsts
    articles = du_articles(part)
    if unknown := articles - {item.article for item in firsts}:
        raise QgitError(f"du/doclist-{part}.txt names articles that SQuAD lacks, such as {min(unknown)!r}.")
    return [item for item in firsts if item.article in articles]


def du_articles(part: str) -> set[str]:
    """The titles in one of Du et al.'s lists."""
    return set(_lines(corpora.locate(f"du/doclist-{part}.txt")))


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").split("\n") if line.strip()]


def _letters(text: str) -> str:
    """What Zhou's tokenised, lower-cased rows still share with SQuAD's text."""
    return re.sub(r"-[lr][rsc]b-|[^a-z0-9]", "", text.lower())


def _zhou_items(questions: list[list[Item]], part: str) -> list[Item]:
    """Trace each released row to its SQuAD item, so that it takes the same pipeline as all else."""
    by_question: dict[str, list[Item]] = defaultdict(list)
    for answers in questions:
        by_question[_letters(answers[0].question)] += answers
    paths = [corpora.locate(f"zhou/dev.txt.shuffle.{part}.{name}") for name in ZHOU_COLUMNS]
    found = []
    for line, (source, tags, question) in enumerate(zip(*map(_lines, paths), strict=True), 1):
        if _letters(question) not in by_question:
            raise QgitError(f"Line {line} of {paths[-1]} is not a question of SQuAD dev.")
        item = _closest(by_question[_letters(question)], source.split(" "), tags.split())
        found.append(replace(item, id=str(line)))
    return found


def _closest(candidates: list[Item], words: list[str], tags: list[str]) -> Item:
    """The candidate with the row's answer and, among those, with the row's words before the answer."""
    marked = [i for i, tag in enumerate(tags) if tag != "O"] or [0]
    before = _letters(" ".join(words[: marked[0]]))
    answer = _letters(" ".join(words[marked[0] : marked[-1] + 1]))
    return max(
        candidates,
        key=lambda c: (_letters(c.answer) == answer, _letters(c.context[: c.answer_start]).endswith(before)),
    )
