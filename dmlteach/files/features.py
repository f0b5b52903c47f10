"""From columns of text to features: the decimal mark, the numbers and the categories."""

import re
from collections.abc import Set
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from dmlteach.files.advice import argument
from dmlteach.files.cells import (
    GROUPING,
    MISSING,
    NUMBER,
    Table,
    are_amounts,
    are_gaps,
    is_date,
    is_number,
    to_numbers,
)

_TWO_READINGS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
MAX_DUMMIES = 50_000_000  # as many entries as the largest file could hold


class Reader:
    """Converts a table's columns. ``unread`` names those that say nothing of the decimal mark."""

    def __init__(
        self, table: Table, decimal: str | None, unread: Set[str], keep: Set[str], mixed: bool
    ) -> None:
        self.table, self.keep, self.mixed = table, keep, mixed
        self.decimal = decimal or table.decimal
        self.mark = self.decimal or _decimal_mark(table, unread)

    def typed(self, name: str, as_declared: bool = True) -> pd.Series:
        """Return floats or categories, with NaN for a gap."""
        cells = np.array(self.table.columns[name], dtype=object)
        is_filled = np.array([cell.casefold() not in MISSING for cell in cells])
        is_declared = as_declared and name in self.table.categories
        numbers = None if is_declared else _as_numbers(cells[is_filled].tolist(), self.mark)
        if numbers is not None:
            column = np.full(len(cells), np.nan)
            column[is_filled] = numbers
            return pd.Series(column)
        return pd.Series(cells).mask(are_gaps).astype("category")

    def exact(self, name: str, column: pd.Series) -> pd.Series:
        """Return an id with all its digits. A float would lose leading zeros, or last digits."""
        cells = self.table.columns[name]
        if column.dtype != float:
            return column
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", cell) for cell in cells):
            return pd.Series(map(int, cells))
        is_digits = all(cell.isdigit() or not cell for cell in cells)
        return pd.Series(cells, dtype=object).where(column.notna()) if is_digits else column

    def check(self, name: str, column: pd.Series) -> None:
        """Refuse a feature at its first cell that cannot be used."""
        table, is_text = self.table, column.dtype != float
        cells = np.array(table.columns[name], dtype=object)
        if not self.mixed and column.hasnans:
            cell = cells[column.isna().argmax()]
            remedy = "Fill it in, delete the row or the column, or pass mixed=True."
            raise table.error(name, cell, f"the value is missing ({cell!r}). {remedy}")
        if not is_text:
            grouped = (cell for cell in cells if GROUPING[self.mark][0] in cell)
            if not self.decimal and (cell := next(filter(_TWO_READINGS.fullmatch, grouped), None)):
                fact = f"was read as {to_numbers([cell], self.mark)[0]:.0f}, by the others' mark."
                remedy = f"Pass {argument('decimal', self.mark)} to confirm."
                table.warnings.append(f"{table.locate(name, cell)}: {cell!r} {fact} {remedy}")
            return
        is_kept, is_declared = name in self.keep, name in table.categories
        if self.mixed and not (is_kept or is_declared) and are_amounts(column.cat.categories):
            other = f"If it is a category, pass {argument('keep', name)}."
            self.refuse_text(name, f"Or pass {argument('drop', name)}. {other}")
        elif not self.mixed and (is_kept or not is_declared):
            other = f"For categories pass mixed=True, and for the labels target={name!r}."
            self.refuse_text(name, f"Or pass drop={name!r}. {other}")

    def refuse_text(self, name: str, remedy: str = "") -> None:
        """Raise an error for the first cell that is neither a gap nor a number."""
        for cell in self.table.columns[name]:
            if cell.casefold() not in MISSING and _as_numbers([cell], self.mark, False) is None:
                why = _why_not_a_number(cell, self.mark)
                raise self.table.error(name, cell, f"{why} {remedy}".strip())

    def as_numbers(self, columns: dict[str, pd.Series]) -> pd.DataFrame:
        """Return the features as floats. Each declared category gets a 0/1 column."""
        declared = {n: self.table.categories[n] for n, c in columns.items() if c.dtype != float}
        if sum(map(len, declared.values())) * len(self.table.lines) > MAX_DUMMIES:
            raise ValueError(
                f"its categories' 0/1 columns are over the limit of {MAX_DUMMIES:,} entries. "
                "Merge the rare categories, or drop the column that has most."
            )
        features = (_dummies(name, column, declared.get(name)) for name, column in columns.items())
        names, arrays = zip(*chain(*features), strict=True)
        return pd.DataFrame(np.array(arrays, dtype=np.float64).T, columns=names, copy=False)


def _decimal_mark(table: Table, unread: Set[str]) -> str:
    """Let the first number that has only one reading decide for the whole file."""
    undecided = None
    for name in (name for name in table.columns if name not in unread):
        for cell in (cell for cell in table.columns[name] if "." in cell or "," in cell):
            marks = [mark for mark, number in NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            # 1,234 is always ambiguous. 1.234 is so only between semicolons or tabs, which are the
            # delimiters of those who write it for 1234.
            if marks and not undecided and ("," in cell or table.delimiter in ";\t"):
                undecided = f"{table.locate(name, cell)}: {cell!r}"
    if undecided:
        raise ValueError(
            f"{undecided} has either a decimal mark or a thousands separator, and no other "
            f"number tells which. Pass {argument('decimal', '.')} or {argument('decimal', ',')}."
        )
    return "."


def _as_numbers(cells: list[str], mark: str, or_truths: bool = True) -> np.ndarray | None:
    """Return floats if all the cells are finite numbers, or all are truth values."""
    if or_truths and all(cell.lower() in ("false", "true") for cell in cells):
        return np.array([cell.lower() == "true" for cell in cells], dtype=np.float64)
    if all(map(NUMBER[mark].fullmatch, cells)):
        numbers = to_numbers(cells, mark)
        if np.isfinite(numbers).all():
            return numbers
    return None


def _dummies(name: str, column: pd.Series, categories: list[str] | None) -> list[tuple[str, Any]]:
    """Return a column as (name, values) pairs: itself, or 0/1 columns for its categories.

    The categories are those declared, and not those that occur, so that files with the same header
    get the same columns.
    """
    if categories is None:
        return [(name, column)]
    if sorted(map(str.lower, categories)) in (["0", "1"], ["false", "true"]):
        return [(name, _as_numbers(column.tolist(), "."))]
    dummies = [(f"{name}={category}", column == category) for category in categories]
    return dummies[1:] if len(dummies) == 2 else dummies  # of two, either says it all


def _why_not_a_number(cell: str, mark: str) -> str:
    if NUMBER[mark].fullmatch(cell):
        return "the number is too large. Correct it."
    if is_number(cell):
        return f"{cell!r} does not fit the decimal mark {mark!r}. Use one mark in the whole file."
    if is_date(cell):
        return f"{cell[:40]!r} is a date or a time, where a number is needed. Correct it."
    return f"{cell[:40]!r} is not a number. Correct it (no units or symbols)."
