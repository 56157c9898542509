"""ROUGE-L as the COCO caption scorer defines it. A corpus's score is the mean of its items'."""

from collections.abc import Sequence

BETA = 1.2


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of the usual table held in one integer."""
    places: dict[str, int] = {}
    for i, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << i
    row = full = (1 << len(first)) - 1  # a zero bit marks each place where the row steps up
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & full
    return len(first) - row.bit_count()


def rouge(hypothesis: str, references: Sequence[str]) -> float:
    """In percent. The best precision and the best recall may come from different references."""
    tokens = hypothesis.split()
    precision = recall = 0.0
    for reference in map(str.split, references):
        if common := _common_length(tokens, reference):
            precision = max(precision, common / len(tokens))
            recall = max(recall, common / len(reference))
    return 100 * (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if recall else 0.0
