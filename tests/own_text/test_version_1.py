"""A quiz's CSV in version 1 must open for ever.

Release 0.3.0 wrote the one in version_1/. Never make it again.
"""

from pathlib import Path

import pytest

QUIZ = Path(__file__).with_name("version_1") / "quiz.csv"
ASKED = {
    "What is the term for a fan of silt at the mouth of a river?": "A delta",
    "When did Ana Kovač survey the Drava?": "1998",
    "What is the term for a wide bend that a river cuts across its flood plain?": "meander",
}


@pytest.mark.parametrize("suffix", [".html", ".gift", ".tsv", ".csv"])
def test_a_quiz_is_exported_whole(command, tmp_path, suffix):
    output = tmp_path / f"quiz{suffix}"
    status, _, _ = command("export", QUIZ, "--output", output)
    written = output.read_text("utf-8")
    assert not status
    assert all(question in written and key in written for question, key in ASKED.items())


def test_a_quiz_keeps_its_other_columns(command, tmp_path):
    command("export", QUIZ, "--output", tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == QUIZ.read_bytes()
