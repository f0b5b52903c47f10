"""Cells of text: which of them are numbers, and the table that holds them."""

import calendar
import re
from array import array
from collections.abc import Collection, Iterable

import numpy as np

MISSING = {"", "?", "<null>", "na", "n/a", "#n/a", "<na>", "nan", "null"}
LABEL_NAMES = {"class", "classes", "label", "labels", "target", "targets"}
NUMBERS_THE_ROWS = "seems only to number or name the rows"
NO_ROWS = "it holds no rows of data. Check that the right sheet was saved."

# For each decimal mark, what may separate the thousands, and what a number looks like.
GROUPING = {".": ", '’\xa0\u202f", ",": ". '’\xa0\u202f"}
_FORM = r"[-+−]?(?:(?:\d+|[1-9]\d{0,2}(?:[%s]\d{3})+)(?:[%s]\d*)?|[%s]\d+)(?:[eE][-+−]?\d+)?"
NUMBER = {mark: re.compile(_FORM % (GROUPING[mark], mark, mark)) for mark in GROUPING}
_MONTHS = "|".join(f"{name[:3]}({name[3:]})?" for name in calendar.month_name[1:])
_DATE = re.compile(rf"(?i)\d+[-/.]\w+[-/.]\d+|\d+:\d\d|(\d\d? )?({_MONTHS})[- ]\d")
_AMOUNT = re.compile(r"[-+−<>$€£]? ?[\d.,]*\d ?[%€a-zA-Zµ°/²]{0,5}")


def is_number(cell: str) -> bool:
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def are_amounts(distinct: Collection[str]) -> bool:
    """Tell numbers with units, or with a few slips, from categories such as 1, 2 and 3+."""
    n_amounts = sum(bool(_AMOUNT.fullmatch(cell)) or is_number(cell) for cell in distinct)
    if len(distinct) <= 10:
        return all(map(is_number, distinct))
    return 2 * n_amounts > len(distinct)


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def to_numbers(cells: Iterable[str], mark: str) -> np.ndarray:
    """Convert cells that all match ``NUMBER[mark]``."""
    plain = "\n".join(cells).translate(str.maketrans(f"{mark}−", ".-", GROUPING[mark]))
    return np.array(plain.split("\n"), dtype=np.float64)


def extent(cells: list[str]) -> int:
    """Count the cells up to the last that is filled."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)


def to_columns(rows: Iterable, width: int, source: str) -> tuple[list[list[str]], array]:
    """Turn (line, cells) pairs into columns and line numbers; ``source`` sets the width."""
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
        self.unnamed: set[str] = set()
        self.outputs: list[str] = []  # the columns that the file declares to be labels
        self.categories: dict[str, list[str]] = {}  # those that it declares to be categories
        self.not_features: dict[str, str] = {}  # those that it shows to be no features, and why
        # pandas and R save their row index as first columns that have no name.
        n_index = next((j for j, name in enumerate(names) if name), 0)
        taken = set(names)
        for j, (name, column) in enumerate(zip(names, columns, strict=True)):
            if not name or (name.isdigit() and name in self.columns):  # pandas.concat's 0, 1, 0
                name = f"x{len(self.columns)}"
                while name in taken:
                    name = f"_{name}"
                self.unnamed.add(name)
            if j < n_index:
                self.not_features[name] = NUMBERS_THE_ROWS
            if not any(column) and name.casefold() not in LABEL_NAMES:
                self.warnings.append(f"column {name!r} has a name but no values, and was left out.")
            elif self.columns.setdefault(name, column) is not column:
                raise ValueError(f"two columns are named {name!r}. Keep one row of distinct names.")
        if len(self.columns) < 2:
            raise ValueError("it needs values in at least two columns: a feature and the labels.")

    def find(self, wanted: str | int, argument: str) -> str:
        """Return the name of the column that a name in any letter case, or a position, means."""
        if isinstance(wanted, str) and wanted in self.columns:
            return wanted
        names = list(self.columns)
        if isinstance(wanted, str):
            matches = [name for name in names if name.casefold() == wanted.strip().casefold()]
            if len(matches) == 1:
                return matches[0]
        elif -len(names) <= wanted < len(names):
            return names[wanted]
        shown = names if len(names) <= 20 else [*names[:10], "...", *names[-10:]]
        raise ValueError(
            f"{wanted!r} does not pick out one column. Pass as {argument} a position from 0 to "
            f"{len(names) - 1}, or one of these names: {', '.join(shown)}."
        )

    def warn(self, name: str, cell: str, remark: str) -> None:
        self.warnings.append(f"{self.locate(name, cell)}: {cell!r} {remark}")

    def error(self, name: str, cell: str, remark: str) -> ValueError:
        return ValueError(f"{self.locate(name, cell)}: {remark}")

    def locate(self, name: str, cell: str) -> str:
        return f"line {self.lines[self.columns[name].index(cell)]}, column {name!r}"
