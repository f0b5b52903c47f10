"""From columns of text to features: the decimal mark, the numbers and the categories."""

import re
from typing import Any

import numpy as np
import pandas as pd

from dmlteach.files import leaks
from dmlteach.files.cells import (
    GROUPING,
    MISSING,
    NUMBER,
    Table,
    are_amounts,
    is_date,
    is_number,
    to_numbers,
)

_TWO_READINGS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
MAX_DUMMIES = 50_000_000  # as many entries as the largest file could hold


def decimal_mark(table: Table, label: str) -> str:
    """Let the first number that has only one reading decide for the whole file."""
    undecided = None
    for name in (
        name for name in table.columns if name != label and name not in table.not_features
    ):
        for cell in (cell for cell in table.columns[name] if "." in cell or "," in cell):
            marks = [mark for mark, number in NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            # Those who write 1.234 for 1234 separate their values by semicolons or tabs.
            if marks and not undecided and ("," in cell or table.delimiter in ";\t"):
                undecided = f"{table.locate(name, cell)}: {cell!r}"
    if undecided:
        raise ValueError(
            f"{undecided} has either a decimal mark or a thousands separator, and no other "
            "number tells which. Pass decimal='.' or decimal=','."
        )
    return "."


def read(
    table: Table,
    label: str,
    y: np.ndarray,
    keep: set[str],
    mark: str,
    mark_is_given: bool,
    mixed: bool,
) -> pd.DataFrame:
    """Return the measurements as numbers, with the columns that are none as their index."""
    columns = {name: _values(cells, mark) for name, cells in table.columns.items() if name != label}
    reasons = leaks.find(columns, y, label, table.unnamed) | table.not_features
    left_out = {name: reasons[name] for name in columns if name in reasons and name not in keep}
    if len(left_out) == len(columns):
        name, reason = left_out.popitem()
        raise ValueError(
            f"it needs a column of numbers that are measurements, but column {name!r} {reason}. "
            f"If it is one, pass keep={name!r}."
        )
    categories = {name for name in columns if name in table.categories} - keep - left_out.keys()
    if not mixed and sum(len(table.categories[name]) for name in categories) * len(y) > MAX_DUMMIES:
        raise ValueError(
            f"its categories' 0/1 columns are over the limit of {MAX_DUMMIES:,} entries. "
            "Merge the rare categories, or delete the column that has most."
        )

    features, index = [], []
    for name, values in columns.items():
        if name in left_out:
            index.append(_index_level(name, table.columns[name], values))
            warning = f"column {name!r} {left_out[name]}, so it is in X.index and is no feature."
            if values.dtype != object:
                warning += f" If it is a measurement, pass keep={name!r}."
            table.warnings.append(warning)
        elif mixed:
            features.append((name, _mixed(table, name, mark, mark_is_given, name in keep)))
        elif name in categories:
            features += _dummies(table, name)
        else:
            _check_numbers(table, name, table.columns[name], values, mark, mark_is_given)
            features.append((name, values))
    names, arrays = zip(*features, strict=True)
    if mixed:
        X = pd.DataFrame(dict(features))
    else:
        X = pd.DataFrame(np.array(arrays, dtype=np.float64).T, columns=names, copy=False)
    return X.set_index(index) if index else X


def _mixed(table: Table, name: str, mark: str, mark_is_given: bool, is_kept: bool) -> Any:
    """Return a column with NaN for its gaps: of categories if it is text, and else of numbers."""
    cells = np.array(table.columns[name], dtype=object)
    is_filled = np.array([cell.casefold() not in MISSING for cell in cells])
    filled = cells[is_filled].tolist()
    values, distinct = _values(filled, mark), set(filled)
    is_amount = are_amounts(distinct) or 2 * sum(map(is_date, distinct)) > len(distinct)
    is_text = values.dtype == object and (is_kept or not is_amount)
    if is_text or name in table.categories:
        if len(set(cells[~is_filled])) > 1:  # a file has one way to write a gap: NA may be a region
            is_filled = ~np.isin(cells, ["", "?"])
        return pd.Categorical(pd.Series(cells).where(is_filled))
    _check_numbers(table, name, filled, values, mark, mark_is_given)
    numbers = np.full(len(cells), np.nan)
    numbers[is_filled] = values
    return numbers


def _values(cells: list[str], mark: str) -> np.ndarray:
    """Return floats if all the cells are numbers or truth values, and otherwise the text."""
    if all(cell.lower() in ("false", "true") for cell in cells):
        return np.array([cell.lower() == "true" for cell in cells], dtype=np.float64)
    if all(map(NUMBER[mark].fullmatch, cells)):
        values = to_numbers(cells, mark)
        if np.isfinite(values).all():
            return values
    return np.array(cells, dtype=object)


def _index_level(name: str, cells: list[str], values: np.ndarray) -> pd.Index:
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", cell) for cell in cells):
        return pd.Index(list(map(int, cells)), name=name)
    if all(map(str.isdigit, cells)):  # a float would lose leading zeros, or last digits
        return pd.Index(cells, name=name)
    return pd.Index(values, name=name)


def _dummies(table: Table, name: str) -> list[tuple[str, np.ndarray]]:
    """Return a 0/1 column for each declared category, so that files of one header agree."""
    cells, categories = table.columns[name], table.categories[name]
    codes = pd.Index(categories).get_indexer(cells)
    if codes.min() < 0:
        cell = cells[codes.argmin()]
        raise table.error(name, cell, _why_not_a_number(name, cell, "."))
    if sorted(map(str.lower, categories)) in (["0", "1"], ["false", "true"]):
        return [(name, _values(cells, "."))]
    dummies = [(f"{name}={category}", codes == k) for k, category in enumerate(categories)]
    if len(dummies) == 2:  # either says it all
        return dummies[1:]
    return dummies


def _check_numbers(
    table: Table, name: str, cells: list[str], values: np.ndarray, mark: str, mark_is_given: bool
) -> None:
    if values.dtype == object:
        for cell in cells:
            if not NUMBER[mark].fullmatch(cell):
                raise table.error(name, cell, _why_not_a_number(name, cell, mark))
        cell = cells[np.isinf(to_numbers(cells, mark)).argmax()]
        raise table.error(name, cell, "the number is too large. Correct it.")
    grouped = (cell for cell in cells if GROUPING[mark][0] in cell)
    if not mark_is_given and (ambiguous := next(filter(_TWO_READINGS.fullmatch, grouped), None)):
        reading = f"{to_numbers([ambiguous], mark)[0]:.0f}, by the other numbers' decimal mark"
        table.warn(name, ambiguous, f"was read as {reading}. Pass decimal={mark!r} to confirm.")


def _why_not_a_number(name: str, cell: str, mark: str) -> str:
    if cell.casefold() in MISSING:
        return f"the value is missing ({cell!r}). Fill it in, or delete the row or the column."
    if is_number(cell):
        return f"{cell!r} does not fit the decimal mark {mark!r}. Use one mark in the whole file."
    if is_date(cell):
        return f"{cell[:40]!r} is a date or a time. Delete the column, or turn it into a number."
    return (
        f"{cell[:40]!r} is not a number. Correct it (no units or symbols), delete the column, or "
        f"give each of its categories a 0/1 column. If it holds the labels, pass target={name!r}."
    )
