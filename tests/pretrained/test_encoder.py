import random
import re

import pytest

from qgit_lib.experiments.recorded import news
from qgit_lib.it import corpus
from qgit_lib.pretrained import roberta


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("It 's late , is n't it ?", "It's late, isn't it?"),
        ('" Do it " ( or it s twin ) for $ 5 , 3 % off', '"Do it" (or its twin) for $5, 3% off'),
        ("`` it '' -LRB- IT -RRB- .", '"it" (IT).'),
    ],
)
def test_tokens_are_written_as_people_write_them(tokens, text):
    words = tokens.split()
    marked = [i for i, word in enumerate(words) if word.lower() == "it"]
    assert roberta.untokenised(words, marked) == (text, [m.start() for m in re.finditer(r"(?i)\bit", text)])


def test_every_place_is_read_once_with_its_margins():
    generator = random.Random(0)
    for _ in range(300):
        length = generator.choice([1, 5, 383, 384, 385, 600, 2000])
        places = sorted(generator.sample(range(length), generator.choice([0, 1, length // 50, length])))
        found = [(window, place) for window, inside in roberta.windows(length, places) for place in inside]
        assert [place for _, place in found] == places
        for window, place in found:
            assert len(window) == min(length, roberta.WINDOW)
            assert max(place - roberta.MARGIN, 0) in window
            assert min(place + roberta.MARGIN, length - 1) in window


def test_each_news_label_has_its_it(real_data):
    if not (real_data / news.NEWS_FILE).is_file():
        pytest.skip("the optional news corpus is missing")
    found = [text[start : start + 2].lower() for text, starts in news.news_texts() for start in starts]
    assert found == ["it"] * len(news.news_instances())
    assert set(news.news_instances().label) <= set(corpus.LABELS)
