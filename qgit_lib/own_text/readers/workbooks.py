"""The records of an Excel workbook, with each cell as Excel shows it."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import date, time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from qgit_lib.errors import QgitError, QgitWarning
from qgit_lib.own_text.readers.records import ExcelDate, ExcelFormula, RawRow
from qgit_lib.own_text.readers.tables import HEADER_LINES, Header, best_header, checked_header, records_below


def workbook_records(path: Path, required: Collection[str]) -> Iterator[RawRow]:
    """The records of each visible sheet of an Excel workbook that has the `required` columns."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are of no use here
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(path, read_only=True)
        with closing(book), closing(formulas):
            tables, refusals = [], []
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                try:
                    source = f"The sheet {sheet.title} of {path}"
                    tables.append(_sheet_records(sheet, formulas[sheet.title], source, required))
                except QgitError as error:
                    refusals.append(error)
            if refusals and not any(tables):
                raise refusals[0]
            for reason in refusals:
                warnings.warn(f"{reason} It is left out.", QgitWarning, stacklevel=1)
            yield from chain.from_iterable(tables)
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise QgitError(f"{path} cannot be read as an Excel workbook: {error}") from error


def _sheet_records(sheet: Any, formulas: Any, source: str, required: Collection[str]) -> Iterable[RawRow]:
    sheet.reset_dimensions()  # some programs record a size that would cut the sheet short
    formulas.reset_dimensions()
    rows = enumerate((list(map(_shown, *twins)) for twins in zip(sheet.rows, formulas.rows, strict=True)), 1)
    head = list(islice(rows, HEADER_LINES))
    header = best_header(Header(at, cells) for at, (_, cells) in enumerate(head) if any(cells))
    if not checked_header(header, source, required):
        return ()
    return records_below(chain(head[header.line + 1 :], rows), header)


def _shown(cell: Any, as_typed: Any) -> str:
    """A cell as Excel shows it: "45%" and "$1,200", as a context has them, and not 0.45 and 1200."""
    value = cell.value
    if as_typed.data_type == "f" and value is None and cell.data_type != "str":  # "str" marks an empty result
        return ExcelFormula("=")
    if isinstance(value, date | time | timedelta):
        return ExcelDate(str(value).removesuffix(" 00:00:00"))
    if not isinstance(value, int | float) or isinstance(value, bool):
        return "" if value is None else str(value)
    form = re.sub(r"\[\$-\w+\]|(?<=\[)\$", "", cell.number_format.partition(";")[0])  # less its locale
    currency = "".join(re.findall("[$€£¥]", form))
    grouping = "," if "#,#" in form else ""
    decimals = re.search(r"0\.(0+)", form)
    precision = f".{len(decimals[1])}f" if decimals else ".15g"
    if "%" in form:
        return f"{currency}{100 * value:{grouping}{precision}}%"
    return f"{currency}{value:{grouping}{precision}}"
