"""The questions behind a score: several systems' side by side, as a table and under controls."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from math import ceil
from pathlib import Path
from statistics import fmean

import ipywidgets
import pandas as pd
from IPython.display import HTML

from qgit_lib import parsing
from qgit_lib.errors import QgitError
from qgit_lib.own_text import entries
from qgit_lib.own_text.highlights import Mark, aside, card, escape, legend, marked, relation_marks
from qgit_lib.questions import splits, squad
from qgit_lib.questions.evaluation import Evaluation
from qgit_lib.questions.scoring.tokens import normalise

NEAR = 10  # tokens: the paper's bound between near and far
DISTANCES = ("any", "near", "far")
QUESTION_WORDS = ("any", "what", "which", "who", "when", "where", "why", "how")
ABOUT_ITEM = ["id", "sentence", "answer", "distance"]  # the columns that hold no question
CREDIT = "Sentences and references are from SQuAD (Rajpurkar et al. 2016, CC BY-SA 4.0), or from the sample."


def side_by_side(
    evaluation: Evaluation,
    systems: Sequence[str | Path],
    distance: str = "any",
    question_word: str = "any",
    text: str = "",
) -> pd.DataFrame:
    """The test items with a column of questions for each of `systems`, where those differ most first.

    A system is a recorded system's name (for its seed 0), a run, or a file of `id` and `question`. Only the
    items that every system has a question for are kept: `flan-t5` has a sample of them.

    `distance` is near, far or any. `question_word` must be in the reference, and `text` in the sentence or in
    any question. `difference` is the share of two questions' words that only one of them has, as a mean over
    all pairs of systems.
    """
    if len(set(systems)) < 2:
        raise QgitError("Choose at least two systems.")
    if distance not in DISTANCES:
        raise QgitError(f"Unknown distance {distance!r}. The distances are: {', '.join(DISTANCES)}.")
    asked = pd.DataFrame({str(system): _questions(evaluation, system) for system in systems})
    test = evaluation.test.rename(columns={"question": "reference"})
    table = test[[*ABOUT_ITEM, "reference"]].join(asked.dropna(), how="inner")
    if distance != "any":
        table = table[table["distance"] <= NEAR if distance == "near" else table["distance"] > NEAR]
    if question_word != "any":
        table = table[[question_word.lower() in _words(question) for question in table["reference"]]]
    searched = (
        table[column].str.contains(text, case=False, regex=False)
        for column in ["sentence", "reference", *asked]
    )
    table = table[pd.concat(searched, axis=1).any(axis=1)]
    words = [list(map(_words, questions)) for questions in table[list(asked)].itertuples(index=False)]
    difference = [fmean(len(a ^ b) / max(len(a | b), 1) for a, b in combinations(row, 2)) for row in words]
    return table.assign(difference=difference).sort_values("difference", ascending=False, kind="stable")


def _questions(evaluation: Evaluation, system: str | Path) -> pd.Series:
    if isinstance(system, Path) or not entries.is_system(system, evaluation):
        return pd.Series(entries.questions_of(system, evaluation))
    questions = evaluation.questions(system)
    return pd.Series("not run", evaluation.test.index) if questions is None else questions


@lru_cache(200_000)
def _words(question: str) -> frozenset[str]:
    return frozenset(normalise(question).split())


def cards(evaluation: Evaluation, table: pd.DataFrame) -> HTML:
    """Rows of `side_by_side` in full, with the answer and the selected relation marked in each sentence.

    The table may be filtered, sorted or cut down in any way that keeps its `id` column or its index.
    """
    test = evaluation.test
    rows = (
        pd.Index(test["id"]).get_indexer(table["id"])
        if "id" in table
        else test.index.get_indexer(table.index)
    )
    if (rows < 0).any():
        raise QgitError(f"The table has items that are not in the test set of {evaluation.split}.")
    items = test.iloc[rows]
    examples = splits.load_examples(evaluation.split, evaluation.part, items.index)
    asked = table.drop(columns=ABOUT_ITEM, errors="ignore").select_dtypes(exclude=["number", "bool"])
    shown = []
    for item, example, questions in zip(items.itertuples(), examples, asked.to_numpy(), strict=True):
        starts, last = parsing.offsets(item.sentence, example.words), example.answer[-1]
        answer = Mark(starts[example.answer[0]], starts[last] + len(example.words[last]), "answer")
        marks = [*relation_marks(item.sentence, example.words, example.relation), answer]
        distance = "no distance" if pd.isna(item.distance) else f"distance {item.distance:.1f}"
        lines = (f"{aside(f'{by}:')} {escape(str(text))}" for by, text in zip(asked, questions, strict=True))
        shown.append(card(f"{marked(item.sentence, marks)} {aside(distance)}", *lines))
    return HTML(legend("subject", "predicate", "argument", "answer") + "".join(shown) + aside(CREDIT))


class Explorer(ipywidgets.VBox):
    """Controls over `side_by_side`, for JupyterLab. It opens on the split of `evaluation`."""

    PAGE = 10  # items

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.table = evaluation, pd.DataFrame()
        self.split = ipywidgets.Dropdown(options=squad.SPLITS, value=evaluation.split, description="Split")
        # The list is the same on both splits, since a browser forgets the choice when the list changes.
        both = [Evaluation(split, evaluation.preset, evaluation.runs) for split in squad.SPLITS]
        names = [name for name in entries.systems(evaluation) if any(one.run(name) for one in both)]
        self.systems = ipywidgets.SelectMultiple(
            options=names, value=names[:2], description="Systems", rows=14
        )
        self.file = ipywidgets.Text(
            description="Yours", placeholder="a file or a run", continuous_update=False
        )
        self.distance = ipywidgets.Dropdown(options=DISTANCES, description="Distance")
        self.word = ipywidgets.Dropdown(options=QUESTION_WORDS, description="Asks")
        self.text = ipywidgets.Text(description="Contains", continuous_update=False)
        self.page = ipywidgets.BoundedIntText(1, min=1, description="Page")
        self.fault, self.result = ipywidgets.HTML(), ipywidgets.HTML()
        filters = [self.file, self.distance, self.word, self.text]
        beside = ipywidgets.VBox([self.split, *filters, self.page])
        super().__init__([ipywidgets.HBox([self.systems, beside]), self.fault, self.result])
        self.refresh()
        for control in (self.systems, *filters):
            control.observe(self.refresh, "value")
        self.split.observe(self._change_split, "value")
        self.page.observe(self._show_page, "value")

    def _change_split(self, _: object) -> None:
        self.result.value = "Reading the split. The first time, that takes minutes."
        self.evaluation = Evaluation(self.split.value, self.evaluation.preset, self.evaluation.runs)
        self.refresh()

    def refresh(self, _: object = None) -> None:
        """Find the items that the controls ask for, and show their first page."""
        try:
            own = self._own()
            filters = self.distance.value, self.word.value, self.text.value
            self.table = side_by_side(self.evaluation, [*self.systems.value, *own], *filters)
        except QgitError as error:
            self.table, self.page.max = pd.DataFrame(), 1
            self.result.value = escape(str(error))
            return
        self.page.value, self.page.max = 1, max(ceil(len(self.table) / self.PAGE), 1)
        self._show_page()

    def _own(self) -> list[str]:
        """The user's files or runs. If they cannot be used that is said, and the other systems still show."""
        self.fault.value = ""
        try:
            names = entries.listed(self.file.value) if self.file.value.strip() else []
            for name in names:
                _questions(self.evaluation, name)
        except (QgitError, OSError, RuntimeError, ValueError) as error:  # pathlib raises the last three
            self.fault.value = f"<b>Yours is left out.</b> {escape(str(error))}"
            return []
        return names

    def _show_page(self, _: object = None) -> None:
        if self.table.empty:
            self.result.value = "No item passes these filters."
            return
        shown = self.table.iloc[(self.page.value - 1) * self.PAGE :][: self.PAGE]
        count = f"Page {self.page.value:,} of {self.page.max:,}, with {len(self.table):,} items in all."
        order = "Those where the systems differ most come first."
        self.result.value = f"<p>{count} {order}</p>{cards(self.evaluation, shown).data}"

    def __repr__(self) -> str:
        return "Run this cell in JupyterLab to get the explorer's controls."
