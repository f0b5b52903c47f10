"""From columns of text to class labels: which column holds them, and what looks like a mistake."""

import re
import zlib
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from dmlteach._support.validation import check_classes, encode_labels
from dmlteach.files.advice import argument
from dmlteach.files.cells import LABEL_NAMES, MISSING, NUMBER, Table, is_number, to_numbers
from dmlteach.files.evidence import as_points

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)
_BLANK = {"", "?", "<null>"}
_FEW = 10


def find(table: Table, target: str | int | None, unwanted: Collection[str]) -> str:
    """Return the name of the labels' column. The user gave other roles to those ``unwanted``."""
    if target is not None:
        return table.find(target, "target")
    names = [name for name in table.columns if name not in unwanted] or [*table.columns]
    named = [name for name in names if name.casefold() in LABEL_NAMES]
    last, cells = names[-1], table.columns[names[-1]]
    if table.outputs:
        named = table.outputs
    elif named and last not in named and _is_plausible(cells) and 2 * len({*cells}) <= len(cells):
        named.append(last)
    if len(named) > 1:
        remedy = f"Pass one as target: {_targets(named)}."
        raise ValueError(f"any of the columns {named} could hold the labels. {remedy}")
    if named:
        return table.find(named[0], "target")
    if last not in table.categories and not _is_plausible(cells):
        raise _not_classes(
            table, last, f"If they are, pass {argument('target', last)}. If not, pass"
        )
    return last


def _targets(names: list[str]) -> str:
    return " or ".join(argument("target", name) for name in names)


def _is_plausible(cells: list[str]) -> bool:
    """Say whether a column may be taken for the labels just because it is the last."""
    filled = [cell for cell in cells if cell not in _BLANK]
    distinct = set(filled)
    if 2 * len(filled) <= len(cells) or len(distinct) == 1 < len(cells):
        return False
    if len(distinct) <= _FEW:
        return True
    values = _as_numbers([cell for cell in distinct if cell.casefold() not in MISSING], ".")
    if values is None:
        return 2 * len(distinct) <= len(cells)
    # Many different numbers must look like class codes, and not ages: whole, starting at 0 or 1,
    # and filling at least half their range.
    return bool(values.min() <= 1 and np.isin(values, range(2 * len(values))).all())


def require_all(table: Table, name: str, as_written: bool, may_skip: bool) -> None:
    """Refuse the rows that have no label, or else take them out of the table."""
    cells, gaps = table.columns[name], _BLANK if as_written else MISSING
    missing = Counter(cell for cell in cells if cell.casefold() in gaps)
    if not missing:
        return
    word = next((cell for cell in missing if cell not in _BLANK), None)
    or_keep = f" If {word!r} is a class, pass {argument('keep', name)}." if word else ""
    if not may_skip or missing.total() == len(cells):
        remedy = "Fill it in, pass another column as target, or skip such rows with mixed=True."
        raise table.error(name, next(iter(missing)), f"the label is missing. {remedy}{or_keep}")
    skipped = f"rows without a label in column {name!r} ({missing.total():,}) were skipped."
    table.warnings.append(skipped + or_keep)
    table.keep_rows([cell not in missing for cell in cells])


def read(table: Table, name: str, mark: str, as_written: bool) -> np.ndarray:
    """Return the labels: integers if all are plain whole numbers, and otherwise text."""
    cells = table.columns[name]
    sizes = Counter(cells)
    for label in sizes:
        if not is_number(label) and ("\n" in label or len(label) > 200):
            remedy = "Keep it to one line and 200 characters, and look for an unclosed quote."
            raise table.error(name, label, f"the label is too long. {remedy}")
    ends_in_totals = any(_SUMMARY.fullmatch(column[-1]) for column in table.columns.values())
    if ends_in_totals and sizes[cells[-1]] == 1 and not as_written:
        remedy = f"Delete the row. If it is a class of its own, pass {argument('keep', name)}."
        fault = f"{cells[-1]!r} occurs only in a row that seems to hold totals."
        raise table.error(name, cells[-1], f"{fault} {remedy}")
    values = _as_numbers(list(sizes), mark)
    is_whole = values is not None and np.abs(values).max() < 1e15 and not (values % 1).any()
    # Codes such as 01 stay as they are written.
    if is_whole and not any(re.match(r"0\d", label) for label in sizes):
        as_integer = dict(zip(sizes, values.astype(np.int64).tolist(), strict=True))
        return np.array([as_integer[cell] for cell in cells], dtype=np.int64)
    return np.array(cells)


def labels_key(y: Any) -> str:
    """Return the key of ``X.attrs`` for the name of these labels, or "" if y is no NumPy array.

    It holds a checksum of y, so that other labels do not get that name.
    """
    return f"labels {zlib.crc32(y.tobytes()):08x}" if isinstance(y, np.ndarray) else ""


def _as_numbers(cells: list[str], mark: str) -> Any:
    """Return the cells as floats, read with ``mark`` or else a decimal comma, or None.

    The comma is tried because features that are whole numbers do not show the file's mark.
    """
    marks = (m for m in (mark, ",") if all(map(NUMBER[m].fullmatch, cells)))
    return next((to_numbers(cells, m) for m in marks), None)


def check(table: Table, name: str, y: Any, features: list[pd.Series], as_written: bool) -> None:
    """Refuse labels that are no classes, and warn of those that may be misspelt."""
    classes, codes = encode_labels(y, len(y))
    if y.dtype.kind == "U" and (values := _as_numbers(classes.tolist(), ".")) is not None:
        classes = values if np.any(values != np.floor(values)) else classes
    try:
        is_toy = len(y) <= _FEW and len(classes) == len(y) and classes.dtype != float
        doubt = None if is_toy else check_classes(as_points(features, len(y)), classes, codes)
    except ValueError:
        raise _not_classes(table, name, "Group these values into named classes, or pass") from None
    if as_written:
        return
    table.warnings += [doubt] if doubt else []
    if lone := [label for label, size in Counter(table.columns[name]).items() if size == 1]:
        more = f", as do {len(lone) - 1} more labels" if lone[1:] else ""
        fact = f"{table.locate(name, lone[0])}: {lone[0]!r} occurs only once{more}."
        table.warnings.append(f"{fact} Look for a misspelling, or the wrong target.")


def _not_classes(table: Table, name: str, remedy: str) -> ValueError:
    cells = table.columns[name]
    others = [c for c, column in table.columns.items() if c != name and _is_plausible(column)]
    remedy += " the labels' column as target"
    if 0 < len(others) <= _FEW:
        remedy += f" (perhaps {_targets(others)})"
    filled = [cell for cell in cells if cell not in _BLANK]
    return ValueError(
        f"column {name!r} does not look like class labels (rows: {len(cells)}, filled: "
        f"{len(filled)}, different values: {len(set(filled))}). {remedy}."
    )
