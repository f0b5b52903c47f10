"""Cells of text: which of them are numbers, and the table that holds them."""

import calendar
import csv
import io
import re
from array import array
from collections.abc import Callable, Collection, Iterable
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

MISSING = {"", "?", "<null>", "na", "n/a", "#n/a", "<na>", "nan", "null"}
GAPS = MISSING | {"none"}  # Python's word too, in a column of a frame
LABEL_NAMES = {"class", "classes", "label", "labels", "target", "targets"}
NO_ROWS = "it holds no rows of data. Check that the right sheet was saved."

# For each decimal mark, what may separate the thousands, and what a number looks like.
GROUPING = {".": ", '’\xa0\u202f", ",": ". '’\xa0\u202f"}
_FORM = r"[-+−]?(?:(?:\d+|[1-9]\d{0,2}(?:[%s]\d{3})+)(?:[%s]\d*)?|[%s]\d+)(?:[eE][-+−]?\d+)?"
NUMBER = {mark: re.compile(_FORM % (GROUPING[mark], mark, mark)) for mark in GROUPING}
_MONTHS = "|".join(f"{name[:3]}({name[3:]})?" for name in calendar.month_name[1:])
_MONTH = r"[-/.](\d\d?|[^\W\d]{3,9})[-/.]"  # between a day and a year, in any language
_DATE = re.compile(
    rf"(?i)\d\d?{_MONTH}\d\d|\d{{4}}{_MONTH}\d|\d+:\d\d|(\d\d? )?({_MONTHS})[- ]\d"
    r"|(19|20)\d\d([-/](0\d|1[0-2])|[- ]?Q[1-4])$"
)
_AMOUNT = re.compile(r"[-+−<>$€£]? ?[\d.,]*\d ?([%€a-zA-Zµμ°][a-zA-Zµμ°/²³]{0,11}[23]?)?")
_NUMERIC = ("floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty")


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def is_amount(cell: str) -> bool:
    """Say whether it is a number, with or without a unit."""
    return bool(_AMOUNT.fullmatch(cell)) or is_number(cell)


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def mostly(test: Callable[[str], bool], cells: Collection[str]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def are_amounts(distinct: Collection[str]) -> bool:
    """Tell numbers with units, or with a few slips, from categories such as 1, 2 and 3+."""
    return all(map(is_number, distinct)) if len(distinct) <= 10 else mostly(is_amount, distinct)


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column.dropna()) in _NUMERIC


def as_levels(column: pd.Series) -> pd.Series:
    """Return the values as text in one spelling, with "" for NaN.

    File readers differ on values such as " red", "01" and "TRUE".
    """

    def spelt(value: Any) -> str:
        text = str(value).strip()
        if re.fullmatch(r"\d+(\.0*)?", text):
            return text.partition(".")[0].lstrip("0") or "0"
        return text.casefold() if text.casefold() in {"true", "false", *GAPS} else text

    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(spelt, values), ""], dtype=object)[codes])


def are_gaps(cells: pd.Series) -> pd.Series:
    """Mark the missing values in a column of text.

    If it has several spellings of a gap, only "" and "?" count: beside blanks, NA is a real value.
    """
    is_gap = cells.str.casefold().isin(MISSING)
    return cells.isin(["", "?"]) if cells[is_gap].nunique() > 1 else is_gap


def as_ids(values: Any) -> pd.Series:
    """Return ids in one spelling, so that "P03" and "p03 " are equal, with NaN for a blank."""
    ids = as_levels(pd.Series(values)).str.casefold()
    return ids.mask(ids == "")


def to_numbers(cells: Iterable[str], mark: str) -> np.ndarray:
    """Convert cells that all match ``NUMBER[mark]``."""
    plain = "\n".join(cells).translate(str.maketrans(f"{mark}−", ".-", GROUPING[mark]))
    return np.array(plain.split("\n"), dtype=np.float64)


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Write the rows. An apostrophe keeps a spreadsheet from running a cell as a formula."""

    def as_text(cell: str) -> str:
        return f"'{cell}" if re.match(r"\s*[-=+@].", cell, re.S) and not is_number(cell) else cell

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([as_text(str(cell)) for cell in row] for row in rows)
    return text.getvalue()


def plain(name: str) -> str:
    """Return a column's name without case, or the single quotes that some programs add."""
    return name.strip(" '").casefold()


def extent(cells: list[str]) -> int:
    """Count the cells up to the last that is filled."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)


def to_columns(rows: Iterable, width: int, source: str) -> tuple[list[list[str]], array]:
    """Turn (line, cells) pairs into columns and line numbers.

    ``source`` says in an error where the width came from, as in "line 3 has".
    """
    flat, lines = [], array("l")
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            values = "1 value" if extent(cells) == 1 else f"{extent(cells)} values"
            raise ValueError(
                f"line {line} has {values}, but {source} {width}. Give every column one name and "
                "a value in each row, put quotes round a value that holds the delimiter, and "
                "delete titles, notes and totals."
            )
        flat += cells[:width]
        lines.append(line)
    return [flat[j::width] for j in range(width)], lines


class Table:
    """Columns of text by name, each row's line in the file, and the warnings to give."""

    def __init__(self, names: list[str], columns: list[list[str]], lines: array, delimiter: str):
        if not lines:
            raise ValueError(NO_ROWS)
        self.lines, self.delimiter = lines, delimiter
        self.columns: dict[str, list[str]] = {}
        self.warnings: list[str] = []
        self.decimal: str | None = None  # the decimal mark, if the format has only one
        self.header: dict[str, str] = {}  # each column's name as written, the empty ones too
        self.index: list[str] = []  # those that are a saved row index
        self.outputs: list[str] = []  # the columns that the file declares to be labels
        self.categories: dict[str, list[str]] = {}  # those that it declares to be categories
        self.dates: list[str] = []  # those that it declares to be dates
        self.excluded: list[str] = []  # those that it declares to be no features
        # pandas and R save their row index as first columns that have no name.
        n_index = next((j for j, name in enumerate(names) if name), 0)
        taken = set(names)
        for j, (name, column) in enumerate(zip(names, columns, strict=True)):
            # Name a column by position if it has no name, or repeats a number, as in the header
            # 0,1,0 that pandas.concat can give.
            if not name or (name.isdigit() and name in self.columns):
                name = f"x{len(self.columns)}"
                while name in taken:
                    name = f"_{name}"
            self.header[name] = names[j] if any(names) else name
            if j < n_index:
                self.index.append(name)
            is_wanted = any(column) or name.casefold() in LABEL_NAMES
            if is_wanted and self.columns.setdefault(name, column) is not column:
                raise ValueError(f"two columns are named {name!r}. Keep one row of distinct names.")

    def keep_rows(self, is_kept: list[bool]) -> None:
        self.lines = array("l", compress(self.lines, is_kept))
        self.columns = {name: [*compress(cells, is_kept)] for name, cells in self.columns.items()}

    def find(self, wanted: str | int, argument: str) -> str:
        """Return the name of the column that a name in any letter case, or a position, means."""
        if isinstance(wanted, bool) or not isinstance(wanted, str | Integral):
            raise TypeError(f"{argument} must be a column's name or position; got {wanted!r}.")
        if isinstance(wanted, str) and wanted in self.columns:
            return wanted
        names = list(self.columns)
        if isinstance(wanted, str):
            matches = [name for name in names if plain(name) == plain(wanted)]
            if len(matches) == 1:
                return matches[0]
        elif -len(names) <= wanted < len(names):
            return names[wanted]
        shown = names if len(names) <= 20 else [*names[:10], "...", *names[-10:]]
        places = "" if isinstance(wanted, str) else f"a position from 0 to {len(names) - 1}, or "
        raise ValueError(
            f"{wanted!r} does not pick out one column. Pass as {argument} {places}one of these "
            f"names: {', '.join(shown)}."
        )

    def error(self, name: str, cell: str, remark: str) -> ValueError:
        return ValueError(f"{self.locate(name, cell)}: {remark}")

    def locate(self, name: str, cell: str) -> str:
        return f"line {self.lines[self.columns[name].index(cell)]}, column {name!r}"
