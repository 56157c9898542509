"""A sentence is read as it was written, or it is left out and counted. A left-out section is named."""

import re
import subprocess
import warnings
import zipfile

import pypandoc
import pytest

from qgit_lib.errors import QgitError
from qgit_lib.own_text.readers.files import read_rows

BEFORE, AFTER = "Glass is made from sand.", "It melts."
FONTS = r"{\fonttbl{\f0\fcharset0 Times;}{\f1\fcharset2 Symbol;}{\f2\fcharset204 Cyr;}{\f3\fcharset238 CE;}}"
WORD_STYLES = """<w:style w:type="character" w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>
    <w:style w:type="character" w:styleId="Key"><w:basedOn w:val="Secret"/></w:style></w:styles>"""
ODT_STYLES = """<office:automatic-styles>
    <style:style style:name="Secret" style:family="text"><style:text-properties text:display="none"/>
    </style:style><style:style style:name="Key" style:family="text" style:parent-style-name="Secret"/>
    <style:style style:name="Greek" style:family="text"><style:text-properties style:font-name="Symbol1"/>
    </style:style><style:style style:name="Up" style:family="text">
    <style:text-properties style:text-position="33% 58%"/></style:style>"""
HALF = '<math xmlns="http://www.w3.org/1998/Math/MathML"><mfrac><mi>a</mi><mn>2</mn></mfrac></math>'


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def drawn(name):
    return f'<draw:frame text:anchor-type="as-char"><draw:object xlink:href="./{name}"/></draw:frame>'


@pytest.fixture(scope="module")
def blanks(tmp_path_factory):
    """The parts of a Word, an OpenDocument and an EPUB file, whose only text is HERE."""
    parts = {}
    for suffix in ("docx", "odt", "epub"):
        path = tmp_path_factory.mktemp("blank") / f"a.{suffix}"
        subprocess.run([pypandoc.get_pandoc_path(), "--output", path], input=b"HERE", check=True)
        with zipfile.ZipFile(path) as packed:
            parts[suffix] = {name: packed.read(name) for name in packed.namelist()}
    return parts


@pytest.fixture
def read(tmp_path, blanks):
    """The rows and the warnings of a file that holds `source`."""

    def read(suffix, source):
        path = tmp_path / f"a.{suffix}"
        if suffix in blanks:
            changes = {"HERE": source, "</w:styles>": WORD_STYLES}
            with zipfile.ZipFile(path, "w") as packed:
                for name, part in (blanks[suffix] | {"Half/content.xml": HALF.encode()}).items():
                    styles = {"<office:automatic-styles>": ODT_STYLES} if name == "content.xml" else {}
                    for old, new in (changes | styles).items():
                        part = part.replace(old.encode(), new.encode())
                    packed.writestr(name, part)
        else:
            path.write_text(
                rf"{{\rtf1\ansi\deff0{FONTS} {source}\par}}" if suffix == "rtf" else source, "utf-8"
            )
        with warnings.catch_warnings(record=True, action="always") as caught:
            rows = list(read_rows(path))
        return rows, [str(warning.message).replace(str(path), "FILE") for warning in caught]

    return read


@pytest.fixture
def amid(read):
    """The text and the warnings of a paragraph whose second sentence holds `written`."""

    def amid(suffix, written):
        if suffix == "docx":
            written = f'</w:t></w:r>{written}<w:r><w:t xml:space="preserve">'
        rows, said = read(suffix, f"{BEFORE} We take {written} here. {AFTER}")
        return " ".join(row.text for row in rows), said

    return amid


@pytest.mark.parametrize(
    ("suffix", "written", "meant"),
    [
        ("rtf", r"\u8722?40 or \u8804\'3d12", "−40 or ≤12"),
        ("rtf", r"{\uc0\u8722 7} {\uc2\u8805>=9} \u-1279?n", "−7 ≥9 fin"),
        ("rtf", r"{\f3 \'e8}\'e8 \f2\'e8\plain\'e8", "čè иè"),
        ("rtf", r"10{\super 8}{\v  or 9} \{caf\'e9\}", "10⁸ {café}"),
        ("rtf", r"pre\_war glass\emdash not 5\~kg", "pre‑war glass—not 5 kg"),
        ("docx", f'<w:fldSimple w:instr="DATE">{run("May")}</w:fldSimple>', "May"),
        ("docx", f'<w:smartTag w:element="place">{run("Jena")}</w:smartTag>', "Jena"),
        ("docx", run("no ", "<w:vanish/>") + run("lead", '<w:vanish w:val="0"/>'), "lead"),
        ("docx", run("no ", '<w:rStyle w:val="Key"/>') + run("lead"), "lead"),
        ("docx", f'<w:ins w:id="1" w:author="Roe">{run("lead")}</w:ins>', "lead"),
        ("docx", '<w:r><w:t>5 </w:t><w:sym w:font="Symbol" w:char="F06D"/></w:r>', "5 μ"),
        ("odt", '<text:span text:style-name="Key">no </text:span>lead', "lead"),
        ("odt", "<text:date>May</text:date> <text:variable-get>4</text:variable-get>", "May 4"),
        ("odt", "<office:annotation><text:p>Ask Sam.</text:p></office:annotation>lead", "lead"),
        ("odt", '10<text:span text:style-name="Up">8</text:span>', "10⁸"),
        ("odt", drawn("Half"), "(a/2)"),
        ("tex", r"\newcommand{\stress}[1]{\emph{#1}}\stress{no}\index{lead} {\small lead}", "no lead"),
        ("tex", r"tin\hspace{1em}5\quad 6 {\small 7 kg} \hspace*{2em}ore", "tin 5 6 7 kg ore"),
        (
            "tex",
            r"\color{red}{no} \color[gray]{0}{tin}\linebreak[4] ore\index{ore} {\em yet}",
            "no tin ore yet",
        ),
        ("tex", r"\noindent {\bf no} \newpage {\em tin} \vspace*{1ex}{\em ore}", "no tin ore"),
        ("tex", r"tin\hspace{1em}{\em ore} \cite{roe}", "tin ore"),
        ("md", "$4 or else 9$, or $4 and CA$ 9, or $2x$", "$4 or else 9$, or $4 and CA$ 9, or 2x"),
        ("md", "%%Sam\n\nfailed%% tin {% comment %}Ask Sam.{% endcomment %}[no]{.content-hidden}", "tin"),
        ("md", "7 %% 2, `a %% b` or 9 %% 4", "7 %% 2, a %% b or 9 %% 4"),
        ("md", "1066<sup>2</sup> or 9 metres<sup>4</sup> of,<sup>14</sup>C", "1066² or 9 metres⁴ of,¹⁴C"),
        ("md", "2*3*4 if a<b and c>d", "2*3*4 if a<b and c>d"),
        (
            "md",
            "[[1, 2]], `x[[i]]`, Scores[1] or the list [3]",
            "[[1, 2]], x[[i]], Scores[1] or the list [3]",
        ),
        ("md", "{term}`flint <Flint glass>`, SiO{sub}`2`, {math}`x^2` {cite:p}`roe`", "flint, SiO₂, x²"),
        ("html", '10<span style="vertical-align: super">8</span>', "10⁸"),
        ("html", 'tin<span class="marginnote">Or zinc</span> <a epub:type="pagebreak">9</a>ore', "tin ore"),
        ("html", '<style>.a{color:red}.b{vertical-align:sub}</style>O<span class="a b">2</span>', "O₂"),
        ("html", "<style>.a{display:none}</style><span class=a>no </span>tin", "tin"),
        ("html", "<style>@media print{.b{top:0} .a{display:none}}</style><span class=a>no</span>", "no"),
        (
            "html",
            "<style>/* key */ a::after, #k, b + i{display:none}</style><b id=k>no </b><i>no </i>tin",
            "tin",
        ),
        ("html", "<style>@media screen{b.a{visibility:hidden}}</style><b class=a>no </b>tin", "tin"),
        ("html", "<x-term>no</x-term> <acronym>PVC</acronym>", "no PVC"),
        ("html", "<math><msup><mrow><mo>-</mo><mn>3</mn></mrow><mn>2</mn></msup></math>", "(-3)²"),
        ("html", 'the 1990<sup><a href="#x">6</a></sup> kiln', "the 1990 kiln"),
        ("rtf", r"10{\up6 8} {\dn4 }1 \dn4\up0 2 \dn4\plain 3", "10⁸ 1 2 3"),
        ("md", "**tin**{#tin} $x_{i=1}$ `{x=1}`", "tin x_(i = 1) {x=1}"),
        ("md", "it to\n- 15 degrees", "it to - 15 degrees"),
        ("tex", r"\begin{multicols}{2}tin\end{multicols}", "tin"),
    ],
)
def test_a_sentence_is_read_as_its_page_shows_it(amid, suffix, written, meant):
    assert amid(suffix, written) == (f"{BEFORE} We take {meant} here. {AFTER}", [])


@pytest.mark.parametrize(
    ("suffix", "written", "cause"),
    [
        ("rtf", r"5 {\f1 m}g", "a character"),
        ("rtf", r"{\f1 \'b3}5", "a character"),
        ("rtf", r"{\object\objemb{\*\objdata 00}{\result{\pict\wmetafile8 00}}}", "a picture"),
        ("rtf", r"{\mmath{\*\moMath{\mr x}}}", "a picture"),
        ("rtf", r"{\field{\*\fldinst SYMBOL 109}{\fldrslt}}g", "a picture"),
        ("docx", run("mg", '<w:rFonts w:ascii="Symbol"/>'), "a character"),
        ("docx", "<w:r><w:object/></w:r>", "a picture"),
        ("docx", "<w:r><w:drawing/></w:r>", "a picture"),
        ("docx", '<w:r><w:sym w:font="MT Extra" w:char="F068"/></w:r>', "a character"),
        ("docx", run("10") + run("8", '<w:position w:val="6"/>'), "a raised number"),
        ("odt", '<text:span text:style-name="Greek">m</text:span>g', "a character"),
        ("odt", drawn("Chart"), "a picture"),
        ("tex", r"\stress{no. Really. No} lead", "a LaTeX command"),
        ("tex", r"\newcommand{\salt}{\chem{NaCl}}\salt", "a LaTeX command"),
        ("tex", r"what \citet{roe} found", "an address"),
        ("tex", r"Fig.~\ref{kiln}", "an address"),
        ("tex", r"the kiln of~\cite[p.~2]{roe}", "an address"),
        ("tex", r"\makebox{no} tin", "a LaTeX command"),
        ("tex", r"\fontfamily{ptm}\selectfont tin", "a LaTeX command"),
        ("md", "some 70\n% of the sand\nthat is", "words that"),
        ("md", r"$\begin{pmatrix}1&2\\3&4\end{pmatrix}$", "a formula"),
        ("md", r"$\sum_{i=1}^n \vec{x}$", "a formula"),
        ("md", r"$\mymacro x$", "a formula"),
        ("md", r"$\binom{n}{k}$", "a formula"),
        ("md", r"$2\frac{1}{2}$", "a formula"),
        ("md", "{numref}`kiln`", "an address"),
        ("md", "what Dr. Roe of the U.S. Navy put on www.example.org", "an address"),
        ("html", "1\ufffd69", "a character"),
        ("html", r"\(\frac{1}{2}\)", "a formula"),
        ("html", '<img src="formula.png">', "a picture"),
        ("html", "the <button>Start</button> key", "a picture"),
        ("html", 'the key of <span class="note">G</span>', "a picture"),
        ("html", "9 yd.<sup>3</sup> of sand", "a raised number"),
        ("html", "<svg><text>x</text></svg>", "a picture"),
        ("html", '5 <font face="Symbol">m</font>g', "a character"),
        ("html", '5 <span style="color:red;font-family:Symbol">m</span>g', "a character"),
        ("html", 'tin<span class="gloss">Zinc will do.</span>', "words that"),
        ("html", '10<sup><a href="#x">6</a></sup>', "a raised number"),
        ("html", '5 m<a href="#x"><sup>−2</sup></a>', "a raised number"),
        ("rtf", r"H\dn 2\dn0 O", "a raised number"),
        ("md", "the set {x=1}", "a formula"),
        ("md", "rule{#1}", "a formula"),
    ],
)
def test_a_sentence_that_cannot_be_read_is_left_out_and_counted(amid, suffix, written, cause):
    text, (said,) = amid(suffix, written)
    assert text == f"{BEFORE} {AFTER}"
    assert said.startswith(f"Sentences of FILE are left out: 1 with {cause}")


def test_one_warning_counts_the_lessons_sentences_by_cause(read):
    source = r"\chem{Pb} is soft. Tin is \chem{Sn}. It melts. We take $\vec{x}$."
    rows, (_, said) = read("tex", source + r"\section{Exercises} Name \chem{K}.")
    assert [row.text for row in rows] == [AFTER]
    assert said == (
        "Sentences of FILE are left out: 2 with a LaTeX command that the file does not define; "
        "1 with a formula that cannot be read as one line."
    )


@pytest.mark.parametrize(
    ("start", "titles"),
    [
        (r"\begin{adjustwidth}{2}{3}", []),
        (r"\begin{wrapfigure}[9]{r}[0pt]{0.4\textwidth} % at the side", []),
        (r"\begin{frame}[fragile]{Pets}{Part \emph{two}}", ["Pets", "Part two"]),
        (r"\begin{block}<2->{\textbf{A myth}}", ["A myth"]),
        ("\\begin{frame}\n  {Pets}", ["Pets"]),
        (r"\newenvironment{aside}[1]{\begin{card}{#1}}{\end{card}}\begin{aside}{Pets}", ["Pets"]),
    ],
)
def test_the_arguments_of_an_unknown_environment_stay_out_of_its_first_sentence(read, start, titles):
    name = re.findall(r"\\begin\{(\w+)\}", start)[-1]
    rows, said = read("tex", f"{BEFORE}\n\n{start}\n15 cats live here.\n\\end{{{name}}}")
    assert [row.text for row in rows] == [BEFORE, *titles, "15 cats live here."] and not said
    assert [row.text for row in rows if row.heading] == titles


def test_a_group_that_may_be_an_argument_or_a_word_costs_its_sentence(read):
    rows, (said,) = read("tex", rf"\begin{{card}}{{2}} 15 cats live here. {AFTER}\end{{card}}")
    assert [row.text for row in rows] == [AFTER] and "1 with a LaTeX command" in said
    rows, said = read("tex", "\\begin{card}\n{\\bfseries Tin} is soft.\n\\end{card}")
    assert [row.text for row in rows] == ["Tin is soft."] and not said


def test_braces_that_start_a_paragraph_are_no_attributes(read):
    rows, (said,) = read("md", f"{{x=1}} is a set. {AFTER}")
    assert [row.text for row in rows] == [AFTER] and "1 with a formula" in said


def test_a_hidden_paragraph_of_a_book_is_left_out(read):
    rows, _ = read("epub", f'{BEFORE}</p><p style="display: none">Sam failed.</p><p>{AFTER}')
    assert [row.text for row in rows if not row.heading] == [BEFORE, AFTER]


def test_a_file_with_no_whole_sentence_says_so(read):
    with pytest.raises(QgitError, match="No sentence could be read whole"):
        read("tex", r"Lead is \stress{not} safe.")


def test_a_raised_number_that_a_note_has_too_is_no_power(read):
    rows, (said,) = read("md", "It fired 4,500^2^ panes. A pane is 3 m^2^ in area.\n\n<sup>2</sup> Ask Roe.")
    assert [row.text for row in rows] == ["A pane is 3 m² in area.", "Ask Roe."]
    assert "1 with a raised number" in said


@pytest.mark.parametrize(
    ("heading", "lesson", "other"),
    [
        ("References", "A reference is an alias. C++ has had them since 1985.", "Roe, J. (1999). Sand."),
        ("Sources", "Most rivers rise in hills.", "- *The Kiln*, Hill Press"),
        ("Credits", "A credit is an entry on the right.", "The notes were written by Sam Doe."),
        ("Critical thinking", "A good thinker weighs evidence.", "Explain why glass melts."),
    ],
)
def test_a_section_is_told_by_what_it_holds_and_is_named_if_left_out(read, heading, lesson, other):
    rows, said = read("md", f"{BEFORE}\n\n## {heading}\n\n{lesson}")
    assert ([row.text for row in rows], said) == ([BEFORE, heading, lesson], [])
    rows, (said,) = read("md", f"{BEFORE}\n\n## {heading}\n\n{other}")
    assert [row.text for row in rows] == [BEFORE] and f"“{heading}”" in said


def test_prose_under_definitions_is_read_beside_its_entries(read):
    prose = "There are two kinds: flint and crown."
    rows, _ = read("md", f"## Definitions\n\n{BEFORE}\n\n**Frit**: ground glass.\n\n{prose}")
    assert [row.text for row in rows] == [BEFORE, prose]
    assert rows[-1].glossary == (("Frit", "ground glass."),)


@pytest.mark.parametrize("cell", ["th", "td"])
def test_a_table_of_terms_is_a_glossary_and_an_unreadable_entry_is_counted(read, cell):
    table = f"<table><tr><{cell}>Key term<{cell}>Meaning<tr><td>Frit<td>Ground glass"
    (row,), (said,) = read("html", f"{table}<tr><td>Cullet<td>Scrap of <img src=a> glass. It melts.</table>")
    assert row.heading and row.glossary == (("Frit", "Ground glass"),)
    assert "1 with a picture" in said


@pytest.mark.parametrize(
    ("written", "entry"),
    [
        ("**Frost point**: -4 degrees", ("Frost point", "-4 degrees")),
        ("Frost point – –4 degrees", ("Frost point", "–4 degrees")),
        ("**Tolerance:** .02 mm", ("Tolerance", ".02 mm")),
        ("**Frit**—ground glass", ("Frit", "ground glass")),
        ("- mix 2:1: sand and soda", ("mix 2:1", "sand and soda")),
        ("<table><tr><td><p>Soda<p>ash<td><p>A salt<p>of sodium</table>", ("Soda ash", "A salt of sodium")),
    ],
)
def test_a_glossarys_entry_is_whole(read, written, entry):
    rows, _ = read("md", f"## Glossary\n\n{written}")
    assert rows[-1].glossary == (entry,)


@pytest.mark.parametrize("shuffled", ["Term|Meaning\n-|-\nKiln|Ground glass", "- Kiln: ground glass"])
def test_terms_that_are_to_be_matched_are_no_glossary(read, shuffled):
    exercise = f"## Vocabulary\n\nMatch the words to their meanings.\n\n{shuffled}"
    rows, (said,) = read("md", f"{exercise}\n\n## Glossary\n\n- Kiln: an oven")
    assert rows[-1].glossary == (("Kiln", "an oven"),) and "a matching exercise" in said


def test_two_cell_magics_are_no_comment(read):
    rows, _ = read("md", f"```\n%%time\n```\n\n{BEFORE}\n\n```\n%%time\n```")
    assert [row.text for row in rows] == [BEFORE]


def test_mysts_notes_are_read_and_its_code_and_comments_are_not(read):
    source = (
        f"(sand)=\n% Ask Sam.\n\n````{{admonition}} Sand\n:class: tip\n{BEFORE}\n\n:::{{tip}}\n{AFTER}\n:::\n"
    )
    rows, said = read("md", source + "````\n\n```{code-cell}\nmelt the sand\n```\n")
    assert ([row.text for row in rows if not row.heading], said) == ([BEFORE, AFTER], [])
