"""The run of a user's own model in version 2 must open for ever.

The one in version_2/ has a module and a setting of its own, and is from the sample. Never make it again.
"""

from pathlib import Path

import qgit_lib
from qgit_lib.questions.runs import load_run

RUN = Path(__file__).with_name("version_2") / "own-model"


def test_the_run_opens_and_its_weights_write_the_same_question():
    config = load_run(RUN).config
    assert (config.system, config.own_settings) == ("Capped@851e93df", {"cap": 0.5})
    text, model = "Ana Kovač opened the bakery in 1998.", f"{RUN / 'source.py'}:{RUN}"
    (asked,) = qgit_lib.ask(text, "1998", model=model, checks=False)
    assert asked.question == "The the the Kovač the the Ana the the bakery the the? the the opened?"
