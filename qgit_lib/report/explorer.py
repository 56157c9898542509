"""The questions behind a score: several systems' side by side, as a table and under controls."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from statistics import fmean

import ipywidgets
import pandas as pd
from IPython.display import HTML

from qgit_lib import parsing
from qgit_lib.errors import QgitError
from qgit_lib.own_text.highlights import Mark, aside, card, escape, legend, marked, relation_marks
from qgit_lib.own_text.scoring import questions_in_order
from qgit_lib.questions import splits
from qgit_lib.questions.evaluation import Evaluation, recorded_grid
from qgit_lib.questions.scoring.tokens import normalise

NEAR = 10  # tokens: the paper's bound between near and far
DISTANCES = ("any", "near", "far")
QUESTION_WORDS = ("any", "what", "which", "who", "when", "where", "why", "how")
CREDIT = "Sentences and references are from SQuAD (Rajpurkar et al. 2016, CC BY-SA 4.0), or from the sample."


def side_by_side(
    evaluation: Evaluation,
    systems: Sequence[str | Path],
    distance: str = "any",
    question_word: str = "any",
    text: str = "",
) -> pd.DataFrame:
    """The test items with a column of questions for each of `systems`, where those differ most first.

    A system is a name, or a `Path` to a file of `id` and `question`. `distance` is near, far or any,
    `question_word` must be in the reference, and `text` in the sentence or in any question. `difference` is
    the share of two questions' words that only one of them has, as a mean over all pairs of systems.
    """
    if len(set(systems)) < 2:
        raise QgitError("Choose at least two systems.")
    if distance not in DISTANCES:
        raise QgitError(f"Unknown distance {distance!r}. The distances are: {', '.join(DISTANCES)}.")
    asked = pd.DataFrame({str(system): _questions(evaluation, system) for system in systems})
    test = evaluation.test.rename(columns={"question": "reference"})
    table = test[["id", "sentence", "answer", "distance", "reference"]].join(asked)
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
    if isinstance(system, Path):
        return pd.Series(questions_in_order(system, evaluation.split))
    questions = evaluation.questions(system)
    return pd.Series("not run", evaluation.test.index) if questions is None else questions


@lru_cache(200_000)
def _words(question: str) -> frozenset[str]:
    return frozenset(normalise(question).split())


def cards(evaluation: Evaluation, table: pd.DataFrame) -> HTML:
    """Rows of `side_by_side` in full, with the answer and the selected relation marked in each sentence."""
    examples = splits.load_examples(evaluation.split, evaluation.part, table.index)
    writers = table.columns[table.columns.get_loc("reference") : table.columns.get_loc("difference")]
    shown = []
    for (_, row), example in zip(table.iterrows(), examples, strict=True):
        starts, last = parsing.offsets(row["sentence"], example.words), example.answer[-1]
        answer = Mark(starts[example.answer[0]], starts[last] + len(example.words[last]), "answer")
        marks = [*relation_marks(row["sentence"], example.words, example.relation), answer]
        distance = "no distance" if pd.isna(row["distance"]) else f"distance {row['distance']:.1f}"
        lines = (f"{aside(f'{writer}:')} {escape(row[writer])}" for writer in writers)
        shown.append(card(f"{marked(row['sentence'], marks)} {aside(distance)}", *lines))
    return HTML(legend("subject", "predicate", "argument", "answer") + "".join(shown) + aside(CREDIT))


class Explorer(ipywidgets.VBox):
    """Controls over `side_by_side`, for JupyterLab."""

    PAGE = 10  # items

    def __init__(self, evaluation: Evaluation) -> None:
        runs = recorded_grid(evaluation.preset, evaluation.runs)
        names = list(dict.fromkeys(run.config.system for run in runs if run.split == evaluation.split))
        self.evaluation, self.result = evaluation, ipywidgets.HTML()
        self.systems = ipywidgets.SelectMultiple(
            options=names, value=names[:2], description="Systems", rows=6
        )
        self.file = ipywidgets.Text(
            description="Your file", placeholder="id and question", continuous_update=False
        )
        self.distance = ipywidgets.Dropdown(options=DISTANCES, description="Distance")
        self.word = ipywidgets.Dropdown(options=QUESTION_WORDS, description="Asks")
        self.text = ipywidgets.Text(description="Contains", continuous_update=False)
        self.page = ipywidgets.BoundedIntText(1, min=1, max=100_000, description="Page")
        filters = [self.file, self.distance, self.word, self.text, self.page]
        super().__init__([ipywidgets.HBox([self.systems, ipywidgets.VBox(filters)]), self.result])
        for control in (self.systems, *filters):
            control.observe(self.refresh, "value")
        self.refresh()

    def refresh(self, change: dict[str, object] | None = None) -> None:
        """Show the page of items that the controls ask for."""
        if change and change["owner"] is not self.page and self.page.value != 1:
            self.page.value = 1  # which refreshes
            return
        systems = list(self.systems.value)
        if own := self.file.value.strip():
            systems.append(Path(own).expanduser())
        try:
            table = side_by_side(
                self.evaluation, systems, self.distance.value, self.word.value, self.text.value
            )
        except QgitError as error:
            self.result.value = escape(str(error))
            return
        shown = table.iloc[(self.page.value - 1) * self.PAGE :][: self.PAGE]
        count = f"<p>{len(table):,} items, with those where the systems differ most first.</p>"
        self.result.value = count + str(cards(self.evaluation, shown).data)

    def __repr__(self) -> str:
        return "Run this cell in JupyterLab to get the explorer's controls."
