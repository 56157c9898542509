"""The question answering (QA) model, which checks whether a question leads back to its answer."""

import string
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import batched
from typing import Any

from qgit_lib.errors import progress
from qgit_lib.pretrained import hub

READER = "distilbert/distilbert-base-cased-distilled-squad"
LEAST_F1 = 0.5  # between the QA model's reply and the answer, for the question to pass
WINDOW, STRIDE, LONGEST_REPLY = 384, 128, 30  # in the QA model's tokens
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def overlap(reply: str, answer: str) -> float:
    """The F1 of two answers' words, without case, punctuation or articles, as SQuAD's own scorer has it."""
    first, second = (
        Counter(w for w in text.lower().translate(_NO_PUNCTUATION).split() if w not in ("a", "an", "the"))
        for text in (reply, answer)
    )
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


@cache
def load_reader(device: str) -> tuple[Any, Any]:
    """The QA model's tokeniser and network."""
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    from qgit_lib.devices import find_device

    return hub.from_pretrained(AutoTokenizer, READER), hub.from_pretrained(
        AutoModelForQuestionAnswering, READER
    ).to(find_device(device)).eval()


def replies(
    questions: Sequence[str], texts: Sequence[str], device: str = "cpu", label: str = ""
) -> list[str]:
    """The span of each text that the QA model gives for its question. A long text is read in windows."""
    import torch

    tokeniser, network = load_reader(device)
    best = [(-torch.inf, "")] * len(questions)
    order = sorted(range(len(questions)), key=lambda row: len(texts[row]))
    batches = list(batched(order, 8))
    for rows in progress(batches, label, unit="batch") if label else batches:
        windows = tokeniser(
            [questions[row] for row in rows],
            [texts[row] for row in rows],
            truncation="only_second",
            max_length=WINDOW,
            stride=STRIDE,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            padding=True,
            return_tensors="pt",
        )
        with torch.inference_mode():
            output = network(*(windows[name].to(network.device) for name in ("input_ids", "attention_mask")))
        starts, ends = output.start_logits.float().cpu(), output.end_logits.float().cpu()
        for at, place in enumerate(windows["overflow_to_sample_mapping"].tolist()):
            in_text = torch.tensor([part == 1 for part in windows.sequence_ids(at)])
            allowed = (in_text[:, None] & in_text).triu().tril(LONGEST_REPLY - 1)  # (start, end)
            scores = torch.where(allowed, starts[at, :, None] + ends[at], -torch.inf)
            start, end = divmod(int(scores.argmax()), len(scores))
            row, offsets = rows[place], windows["offset_mapping"][at]
            best[row] = max(best[row], (float(scores.max()), texts[row][offsets[start, 0] : offsets[end, 1]]))
    return [reply for _, reply in best]
