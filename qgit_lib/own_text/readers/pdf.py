"""A PDF as HTML. A PDF only places letters, so their size, weight and height must say what they are."""

import html
import io
import logging
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import (
    LAParams,
    LTChar,
    LTCurve,
    LTFigure,
    LTLayoutContainer,
    LTPage,
    LTTextBox,
    LTTextLine,
)
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage

from qgit_lib.errors import QgitError, QgitWarning, progress
from qgit_lib.own_text.readers.prose import BULLETS, MARKER, runs_on
from qgit_lib.own_text.readers.unreadable import CUT, FORMULA, LETTER, SYMBOL_FONT

MOST_PAGES = 1000
# With the default margins, a line with wide spaces falls apart, and widely spaced lines are each a box.
_LAYOUT = LAParams(char_margin=4, line_margin=0.9, boxes_flow=None)
_PAGE_NUMBER = re.compile(r"[-–\s]*(page\s)?\d{1,4}(\s?(of|/)\s?\d+)?[-–\s]*", re.IGNORECASE)
_ACCENTS = dict(
    zip(
        "`´ˆ˜¯˘˙¨˚˝ˇ¸",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        strict=True,
    )
)
_SYMBOL_BULLETS = str.maketrans("\uf0b7\uf0a7\uf0d8●", "••••")  # as symbol fonts write them
# Small type with no letter beside it is half of a fraction. A gap before a comma held a drawn formula.
_LOST_FORMULA = re.compile(r"(?<=\w)(\s|<br>)+(<su[bp]>[^<]*(\s</su[bp]>|</su[bp]>(?!\w))|(?=, ))")

logging.getLogger("pdfminer").setLevel(logging.ERROR)  # it remarks on every flaw in a font


class _Line(NamedTuple):
    text: str
    html: str
    size: int  # of most of its letters, in points
    left: float  # where it starts, in points
    opens: bool  # it starts a box of lines
    margin: float  # the share of the page between it and the top or foot; 1 if its box has other lines

    @property
    def is_bold(self) -> bool:
        return bool(re.fullmatch("<b>[^<]*</b>", self.html))

    @property
    def is_scrap(self) -> bool:
        """Whether it may be a piece of a formula, which has cut the sentence around it."""
        return not re.search(r"[A-Za-z]{3}|[.?!]\W*$|^•", self.text)


def pdf_html(content: bytes, path: Path) -> str:
    """The headings, items and paragraphs, without page numbers and running heads."""
    lines = _without_furniture(_read_lines(content, path))
    body = _usual_size(lines)
    headings = sorted({line.size for line in lines if line.size > 1.1 * body}, reverse=True)
    # Where hardly a line ends in a hyphen, no words were split, and "re-sign" is not "resign".
    splits_words = 100 * sum(line.text.endswith("-") for line in lines) > len(lines)
    raised = "|".join({number for line in lines for number in re.findall(r"<sup>(\d+) ?<", line.html)})
    page = ""
    blocks = _blocks(lines, headings)
    for at, block in enumerate(blocks):
        name = "li" if MARKER.match(block[0].text) else "p"
        text = block[0].html
        text += "".join((" " if MARKER.match(line.text) else "<br>") + line.html for line in block[1:])
        text = re.sub(r"(?<=\w[-–—/]) ?</b><br><b>", "<br>", text).replace("</b><br><b>", " ")
        text = text if splits_words else re.sub(r"(?<=\w-) ?<br>", "", text)
        if raised and block[0].size < body:  # a footnote's own number need not be raised
            text = re.sub(rf"(^|(?<=\.)<br>)({raised}) ?(?=[A-Z])", r"<p><sup>\2</sup> ", text)
        # A formula on several levels cuts a paragraph in pieces. Its sentence goes, on both sides of the cut.
        if block[0].size == body and (_is_cut(block) or block[-1].is_scrap):
            text = f"{' '.join(text.rsplit('<br>', 1))}{CUT}"
        after_scrap = at and blocks[at - 1][-1].is_scrap and not block[0].text[:1].isupper()
        if name == "p" and block[0].size == body and (after_scrap or (at and _is_cut(blocks[at - 1]))):
            text = f"{CUT}{text}"
        if block[0].size in headings and sum(len(line.text) for line in block) < 150:
            name, text = f"h{min(headings.index(block[0].size) + 1, 6)}", text.replace("<br>", " ")
        page += f"<{name}>{_LOST_FORMULA.sub(f' {FORMULA} ', text)}</{name}>"
    return page


def _is_cut(block: list[_Line]) -> bool:
    """Whether a paragraph of sentences stops in the middle of one."""
    text = " ".join(line.text for line in block)
    return bool(re.search(r"[a-z]{3}\. +[A-Z]", text)) and not re.search(r"[.?!:]\W*\d*$", text)


def _blocks(lines: list[_Line], headings: list[int]) -> list[list[_Line]]:
    """The lines of each paragraph, which may go on in the next column or page, past a footnote."""
    blocks: list[list[_Line]] = []
    unended: dict[int, list[_Line]] = {}  # the latest block in each size of type
    for at, line in enumerate(lines):
        width = max(len(near.text) for near in lines[max(at - 4, 0) : at + 4] if near.size == line.size)
        above = unended[line.size][-1] if line.size in unended else None
        if above is None or above.is_bold != line.is_bold:
            goes_on = False
        elif len(f"{above.text} {line.text.partition(' ')[0]}") > 0.8 * width:  # the line above is full
            so_far = " ".join(own.text for own in unended[line.size][-3:])
            if MARKER.match(line.text):  # an item, or a dash or a number that wrapping has put first
                others = [unended[line.size][0], *lines[at + 1 : at + 4]]
                goes_on = runs_on(so_far, "") and not _is_listed(line, others)
            else:
                goes_on = not line.opens or runs_on(so_far, line.text)
        else:
            goes_on = not line.opens and (line.text[:1].islower() or line.size in headings)
        if not goes_on:
            blocks.append([])
            unended = {
                size: own for size, own in unended.items() if size > line.size and size not in headings
            }
            unended[line.size] = blocks[-1]
        unended[line.size].append(line)
    return blocks


def _is_listed(line: _Line, others: list[_Line]) -> bool:
    """Whether a line that starts as an item does has a bullet, or a mark like that of one of `others`."""
    mark = r"\d" if line.text[0].isdigit() else re.escape(line.text[0])
    # A wrapped line hangs a little further in than the marks of its own list.
    peers = [other for other in others if not 0.7 * line.size < line.left - other.left < 3 * line.size]
    alike = any(MARKER.match(peer.text) and re.match(mark, peer.text) for peer in peers)
    return alike or line.text[0] in BULLETS


def _read_lines(content: bytes, path: Path) -> list[_Line]:
    lines: list[_Line] = []
    pictures = []
    try:
        sources = list(islice(PDFPage.get_pages(io.BytesIO(content)), MOST_PAGES + 1))
        if len(sources) > MOST_PAGES:
            raise QgitError(f"{path} is past the limit for PDF, {MOST_PAGES:,} pages. Split it.")
        device = PDFPageAggregator(PDFResourceManager())
        for source in progress(sources, "Reading", unit="page"):
            PDFPageInterpreter(device.rsrcmgr, device).process_page(source)
            page = device.get_result()
            own = list(_page_lines(page, page))
            lines += own
            if len(own) < 3 and any(isinstance(part, LTFigure) for part in page):
                pictures.append(str(page.pageid))
    except QgitError:
        raise
    except PDFEncryptionError as error:
        raise QgitError(f"{path} has a password. Save a copy without one.") from error
    except Exception as error:  # on a damaged file, pdfminer raises errors of every kind
        raise QgitError(f"{path} is damaged, or is not PDF. Save it again.") from error
    if not lines:
        raise QgitError(f"{path} has no text, so it is empty or a scan. Run OCR on a scan first.")
    if pictures:
        message = f"These pages of {path} are pictures or scans, which are not read: {', '.join(pictures)}."
        warnings.warn(message, QgitWarning, stacklevel=2)
    return lines


def _page_lines(part: LTPage | LTFigure, page: LTPage) -> Iterator[_Line]:
    """The lines in the order in which they were drawn, a surer guide to reading than their places."""
    drawn = {id(letter): at for at, letter in enumerate(part)}
    rules = [rule for rule in part if isinstance(rule, LTCurve) and rule.height < 1.5 and rule.width > 2]
    LTLayoutContainer.analyze(part, _LAYOUT)
    lines = [(line, box) for box in part if isinstance(box, LTTextBox) for line in box]
    lines.sort(key=lambda pair: drawn[id(next(iter(pair[0])))])
    for at, (line, box) in enumerate(lines):
        margin = min(box.y1, page.height - box.y0) / page.height if len(box) == 1 else 1
        letters = [letter for letter in line if isinstance(letter, LTChar)]
        size = Counter(round(letter.size) for letter in letters).most_common(1)[0][0]
        usual = next(letter for letter in letters if round(letter.size) == size)
        text, marked = line.get_text().strip(), _marked_up(line, usual, rules)
        opens = not at or box is not lines[at - 1][1]
        text, marked = text.translate(_SYMBOL_BULLETS), marked.translate(_SYMBOL_BULLETS)
        yield _Line(text, marked, size, line.x0, opens, margin)
    for figure in part:
        if isinstance(figure, LTFigure):
            yield from _page_lines(figure, page)


def _marked_up(line: LTTextLine, usual: LTChar, rules: list[LTCurve]) -> str:
    """Without its marks, 10⁸ would be read as 108."""
    # A rule through the line, and not under it, belongs to a fraction or a root.
    bars = [rule for rule in rules if usual.y0 + 0.35 * usual.size < rule.y0 < line.y1 + 0.1 * usual.size]
    styled: list[tuple[str, str]] = []
    tag, last = "", None
    for letter in line:
        text = letter.get_text().replace("\n", "")
        if isinstance(letter, LTChar):  # anything else is a space, which keeps the style before it
            rise = (letter.matrix[5] - usual.matrix[5] or letter.y0 - usual.y0) / (usual.size or 1)
            if abs(rise) > (0.08 if letter.size < 0.9 * usual.size else 0.3):
                tag = "sup" if rise > 0 else "sub"
            else:
                tag = "b" if re.search("bold|cmbx|sfbx|-medi", letter.fontname.lower()) else ""
            if any(bar.x0 < (letter.x0 + letter.x1) / 2 < bar.x1 for bar in bars):
                text = FORMULA
            elif not text or (SYMBOL_FONT.search(letter.fontname) and re.match("[A-Za-z]", text)):
                text = LETTER
            elif last and last.size == letter.size and _overlap(last, letter):
                text = _overprinted(styled.pop()[1], text)
            last = letter if text.strip() else None
        styled.append((tag, text))
    marked = ""
    for tag, run in groupby(styled, lambda pair: pair[0]):
        text = html.escape("".join(letter for _, letter in run))
        marked += f"<{tag}>{text}</{tag}>" if tag else text
    return marked


def _overlap(first: LTChar, second: LTChar) -> bool:
    shared = min(first.x1, second.x1) - max(first.x0, second.x0)
    return first.upright and shared > 0.7 * min(first.width, second.width) > 0


def _overprinted(first: str, second: str) -> str:
    """TeX prints an accent and its letter in one place. It makes ≠ and other signs in the same way."""
    accent, letter = (first, second) if first in _ACCENTS else (second, first)
    known = accent in _ACCENTS and letter.isalpha()
    return unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent]) if known else LETTER


def _without_furniture(lines: list[_Line]) -> list[_Line]:
    """A running head stands alone near the page's edge. It repeats, or is nearer than any text would be."""
    body = _usual_size(lines)
    heads = Counter(re.sub(r"\d+", "", line.text) for line in lines if line.margin < 0.15)

    def is_furniture(line: _Line) -> bool:
        repeats = heads[re.sub(r"\d+", "", line.text)] > 1
        outermost = line.margin < 0.07 and line.size <= body and not line.text.endswith(".")
        numbers = line.margin < 0.2 and bool(_PAGE_NUMBER.fullmatch(line.text))  # LaTeX's margins are wide
        return numbers or (line.margin < 0.15 and (repeats or outermost))

    return [line for line in lines if not is_furniture(line)]


def _usual_size(lines: list[_Line]) -> int:
    letters: Counter[int] = Counter()
    for line in lines:
        letters[line.size] += len(line.text)
    return max(letters, key=letters.__getitem__, default=0)
