"""From a sheet of an .xlsx workbook to columns. Its rows then go the way of delimited text."""

import io
import unicodedata
import warnings
from zipfile import ZipFile

import pandas as pd

from dmlteach.files import layout, text
from dmlteach.files.advice import argument
from dmlteach.files.cells import NO_ROWS, Table

MARK = b"PK\x03\x04"  # a workbook is a zip archive


class _TooLarge(ValueError):
    """The workbook is past a limit."""


def read(content: bytes, header: bool | None, sheet: str | None) -> Table:
    sheets = {name: cells.fillna("") for name, cells in _sheets(content).items()}
    sheets = {name: c for name, c in sheets.items() if any(map(str.strip, c.to_numpy().flat))}
    if not sheets:
        raise ValueError(NO_ROWS)
    name = next(iter(sheets)) if sheet is None else sheet
    if name not in sheets:
        raise ValueError(f"it has no sheet {name!r} with values. Name one of {list(sheets)}.")
    cells = sheets.pop(name).map(_as_shown).to_numpy().tolist()
    rows = ((line, row) for line, row in enumerate(cells, start=1) if any(row))
    table = layout.from_rows(rows, header, delimiter=",")
    if sheet is None and sheets:
        others = " or ".join(argument("sheet", other) for other in sheets)
        table.warnings.append(f"only the sheet {name!r} was read. For another, pass {others}.")
    return table


def _as_shown(cell: str) -> str:
    """Return a cell's text, stripped, and without the 00:00:00 that a workbook adds to a date."""
    return unicodedata.normalize("NFC", cell).strip().removesuffix(" 00:00:00")


def _sheets(content: bytes) -> dict[str, pd.DataFrame]:
    archive = io.BytesIO(content)
    try:
        if sum(part.file_size for part in ZipFile(archive).infolist()) > text.MAX_BYTES:
            raise _TooLarge(text.TOO_LARGE.format(text.MAX_BYTES / 1e6))
        # openpyxl warns of styles, and of other things that hold no values.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(archive, "openpyxl") as file:
            # pandas fills a sheet up to its last cell, so one stray cell can take all the memory.
            for sheet in file.book.worksheets:
                if (sheet.max_row or 0) * (sheet.max_column or 0) > text.MAX_BYTES:
                    span = f"its sheet {sheet.title!r} spans {sheet.calculate_dimension()}"
                    raise _TooLarge(f"{span}. Copy the table to a new workbook.")
            return file.parse(None, header=None, dtype=str, keep_default_na=False)
    except _TooLarge:
        raise
    except Exception as error:  # zip, XML and openpyxl each have errors of their own
        raise ValueError(
            f"it is a zip archive, but no .xlsx workbook that can be read ({error}). Unpack it, "
            "or save the sheet as .xlsx or as CSV."
        ) from None
