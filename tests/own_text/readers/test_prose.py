"""Plain text, Markdown and HTML, read as paragraphs."""

import textwrap

import pytest

from qgit_lib import corpora
from qgit_lib.own_text.batches import analysed
from qgit_lib.own_text.readers.english import is_foreign
from qgit_lib.own_text.readers.files import read_rows
from qgit_lib.own_text.readers.records import Row
from qgit_lib.questions import squad

CONTEXTS = sorted({answers[0].context for answers in squad.read_squad(corpora.SAMPLE / squad.TRAIN_FILE)})


@pytest.fixture
def read(tmp_path):
    def texts(content, name="a.txt"):
        (tmp_path / name).write_text(content, "utf-8")
        return [row.text for row in read_rows(tmp_path / name)]

    return texts


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize("width", [18, 25, 33, 47, 60, 72, 80, 100, 130, 10_000])
def test_paragraphs_come_back_whole_at_any_width(read, width, name):
    wrapped = (textwrap.fill(text, width, break_long_words=False) for text in CONTEXTS)
    found = read("\n\n".join(wrapped), name)
    assert " ".join(found) == " ".join(CONTEXTS) and all(text.endswith((".", '."')) for text in found)
    # Two lines that are each whole sentences cannot be told from two paragraphs.
    assert found == CONTEXTS or (name == "a.txt" and width > 100)


@pytest.mark.parametrize(
    "lines",
    [
        CONTEXTS,
        ["It is late.", "Mind the author, context, question, and aim.", "Bo left in 1990, at dawn, by sea."],
        [
            "The orchard on the hill was planted by monks in 1340",
            "The quay was widened after the great flood",
        ],
        [
            "Lena Brandt planted the orchard in 1990",
            "Piet Maas widened the quay in 2004",
            "Both are retired.",
        ],
        ["The story of the orchard and its keepers", "Lena Brandt planted it in 1990."],
        ["The team logged in", "Rome is where he came from", "Paris is large"],
        ["The nucleus stores the genetic code", "enzymes break the proteins down"],
        ["Every probability lies in the interval [0, 1].", "The first item is a[1]."],
        ["the quay was widened in the spring .", "it floods less often now ."],
        ["is it going to rain later today", "it was so cold at the quay", "see you there"],
    ],
)
def test_lines_that_are_not_wrapped_stay_apart(read, lines):
    assert read("\n".join(lines)) == lines


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("The lens was ground by Prof.\nEdda Voss for the U.K.\nin 1931.", None),
        ("The lens was ground in Jena for the Royal Astronomical\nSociety in 1931.", None),
        (
            "The lens was ground by\nEdda Voss on 3 May\n1931 in the workshop behind the old observatory.",
            None,
        ),
        ("The lens was lent to the U.S.\nNavy in 1931.", None),
        ("The lens cracked at\n- 15 degrees in the workshop behind the old observatory.", None),
        ("We need\n- 2 tubes\n- 3 lenses", ["We need", "2 tubes", "3 lenses"]),
        (
            "The ﬁne lens shows nitro-\ngen to a well-\nknown Anglo-\nSaxon.",
            ["The fine lens shows nitrogen to a well-known Anglo-Saxon."],
        ),
        ("It was ground by Edda Vos-\nsenkuhl.", ["It was ground by Edda Vossenkuhl."]),
        (
            "The lens was ground in Jena.[4]\nThe tube is of brass.[5][6]",
            ["The lens was ground in Jena.", "The tube is of brass."],
        ),
        (
            "Lenses\n======\nWe need:\n- a tube of\n  brass\n- two lenses\n1. Grind",
            ["Lenses", "We need:", "a tube of brass", "two lenses", "Grind"],
        ),
        (
            "Lenses\nThe first was ground in Jena and\nsent by rail.\n"
            "The second broke on the way to the\ncoast.",
            [
                "Lenses",
                "The first was ground in Jena and sent by rail.",
                "The second broke on the way to the coast.",
            ],
        ),
    ],
)
def test_line_breaks_of_each_kind(read, content, wanted):
    assert read(content) == (wanted or [content.replace("\n", " ")])


MARKDOWN = """---
title: Lenses
---
# The *first* lens
It was **ground** in [Jena](https://example.org/jena) &amp; sent by rail.[^1]
It weighs `2` kg (https://example.org/a).[3]

- [x] The tube was made in Graz
- ![A picture](lens.png) The stand is of oak
  1. Oil it

```python
print("code")
```

| Part | Note |
|---|---|
| Tube | It is of brass. |

<!-- a comment -->
> The sky was ~~dull~~ clear.

[^1]: The rail opened in 1874.
"""


def test_markdown_gives_what_a_reader_sees(read):
    assert read(MARKDOWN, "a.md") == [
        "The first lens",
        "It was ground in Jena & sent by rail. It weighs 2 kg.",
        "The tube was made in Graz",
        "The stand is of oak",
        "Oil it",
        "It is of brass.",
        "The sky was clear.",
        "The rail opened in 1874.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "wanted"),
    [
        (
            "a.md",
            "The <title> tag names a page.\n\nIt is old.",
            ["The <title> tag names a page.", "It is old."],
        ),
        ("a.md", "Take `items[1]` first.", ["Take items[1] first."]),
        ("a.md", "|Sentence|Notes|\n|-|-|\n|5 years|The court sat in Leeds.|", ["The court sat in Leeds."]),
        ("a.html", "<p>It had 10<sup>6</sup> users in 1932.<sup>4</sup>", ["It had 10⁶ users in 1932."]),
        ("a.html", "<head><title>T</title><body><header>Blog</header><main>Hello</main>", ["Hello"]),
    ],
)
def test_markup_neither_hides_nor_changes_text(read, name, content, wanted):
    assert read(content, name) == wanted


def test_a_table_of_rows_hides_no_prose_and_keeps_its_answers(tmp_path):
    table = "| ID | Text | Answer |\n|-|-|-|\n| 1 | Oak is a wood. | Oak |"
    (tmp_path / "a.md").write_text(f"It rained.\n\n{table}\n\nIt cleared.")
    rows = [(row.id, row.text, row.answer) for row in read_rows(tmp_path / "a.md")]
    assert rows == [("1", "It rained.", None), ("2", "Oak is a wood.", "Oak"), ("3", "It cleared.", None)]


@pytest.mark.parametrize("name", ["a.html", "a.txt"])
def test_html_gives_what_a_reader_sees(read, name):
    page = """<!doctype html><html><head><title>Lenses</title><style>p{}</style></head><body><h1>Jena</h1>
    <p>Zeiss &amp; Abbe ground\nThe <b>Great</b> Lens.<sup>[1]</sup><script>go()</script>
    <p>It broke<br>It was mended"""
    assert read(page, name) == ["Jena", "Zeiss & Abbe ground The Great Lens.", "It broke", "It was mended"]


@pytest.mark.parametrize(
    "text",
    [
        "El puente de Soria fue construido por los monjes en 1340 y todavía sigue abierto.",
        "Die Brücke über den Fluss wurde im Jahr 1340 von Mönchen gebaut.",
        "Le pont a été construit par des moines en 1340.",
        "Мост был построен монахами в 1340 году.",
        "这座桥建于1340年。",
    ],
)
def test_another_language_fails_its_row(text):
    (foreign, _), (_, length) = analysed([Row("1", text), Row("2", "It is.")], lambda texts: map(len, texts))
    assert "not seem to be English" in foreign.error and length == 6


def test_names_jargon_and_fragments_are_english():
    texts = [
        "Inés Carrasco founded La Biblioteca de Valdemora.",
        "Ludwig Mies van der Rohe designed minimalist pavilions in Barcelona.",
        "Leonardo da Vinci sketched anatomical dissections in Milan.",
        "Mitochondria oxidize pyruvate",
        "The word мост means a bridge.",
        "She ordered crème brûlée at a café.",
        "1998",
    ]
    assert not any(map(is_foreign, [*texts, *CONTEXTS]))


def test_next_to_no_real_text_is_taken_for_another_language(real_data):
    items = squad.items("du", "dev")
    texts = {text for item in items for text in (item.context, item.question)}
    assert len(texts) > 12_000 and not list(filter(is_foreign, texts))
