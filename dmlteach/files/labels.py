"""From columns of text to class labels: which column holds them, and what looks like a mistake."""

import re
from collections import Counter

import numpy as np

from dmlteach.files.cells import LABEL_NAMES, MISSING, NUMBER, Table, is_number, to_numbers

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)


def find(table: Table, target: str | int | None) -> str:
    """Return the name of the column that holds the labels."""
    if target is not None:
        return table.find(target, "target")
    named = table.outputs or [name for name in table.columns if name.casefold() in LABEL_NAMES]
    if len(named) > 1:
        raise ValueError(f"any of the columns {named} could hold the labels. Pass one as target.")
    if named:
        return table.find(named[0], "target")
    last = table.find(-1, "target")
    if last not in table.categories:
        _check_last_column(table, last)
    return last


def _check_last_column(table: Table, name: str) -> None:
    """Only its place says that it holds the labels, so refuse numbers such as ages."""
    cells = set(table.columns[name])
    values = to_numbers(cells, ".") if all(map(NUMBER["."].fullmatch, cells)) else None
    if values is None or (values != values.round()).any():
        return
    are_codes = min(values) in (0, 1) and max(values) < 2 * len(values)
    if len(cells) == 1 < len(table.lines) or (len(cells) > 10 and not are_codes):
        raise _not_classes(table, name, f"If they are, pass target={name!r}. If not, pass")


def read(table: Table, name: str, mark: str, as_written: bool) -> np.ndarray:
    cells = table.columns[name]
    sizes = Counter(cells)
    for label in sizes:
        if label in ("", "?", "<null>"):
            remedy = "Fill it in, delete the row, or pass another column as target."
            raise table.error(name, label, f"the label is missing. {remedy}")
        if not is_number(label) and ("\n" in label or len(label) > 200):
            remedy = "Keep it to one line and 200 characters, and look for an unclosed quote."
            raise table.error(name, label, f"the label is too long. {remedy}")
    if mark == "." and any(NUMBER[mark].fullmatch(label) is None for label in sizes):
        mark = ","  # whole-number features say nothing of the labels' mark
    values = to_numbers(sizes, mark) if all(map(NUMBER[mark].fullmatch, sizes)) else None
    whole = values is not None and bool(np.abs(values).max() < 1e15 and not (values % 1).any())
    fractional = values is not None and not whole
    many, scattered = len(sizes) > 10, 2 * len(sizes) > len(cells)
    if (many and scattered) or (fractional and (many or scattered)):
        raise _not_classes(table, name, "Group these values into named classes, or pass")
    if not as_written and name not in table.categories:
        _check_spelling(table, name, sizes)
    # Codes such as 01 stay as they are written.
    if values is not None and whole and not any(re.match(r"0\d", label) for label in sizes):
        as_integer = dict(zip(sizes, values.astype(np.int64).tolist(), strict=True))
        return np.array([as_integer[cell] for cell in cells], dtype=np.int64)
    return np.array(cells)


def _not_classes(table: Table, name: str, remedy: str) -> ValueError:
    n = len(table.lines)
    counts = {other: len(set(column)) for other, column in table.columns.items()}
    fewest = min(counts, key=lambda other: counts[other] if counts[other] > 1 else n)
    remedy += " the labels' column as target"
    if fewest != name and counts[fewest] < n:
        remedy += f" (perhaps target={fewest!r}, with {counts[fewest]} values)"
    if counts[name] == 1:
        finding = "has the same value in every row, so these are hardly class labels"
    else:
        finding = (
            f"has {counts[name]} different values in {n} rows, so they look continuous or like "
            "row names, not like class labels"
        )
    return ValueError(f"column {name!r} {finding}. {remedy}.")


def _check_spelling(table: Table, name: str, sizes: Counter[str]) -> None:
    """Refuse a label that is probably no class, and warn of one that may be misspelt."""
    or_keep = f"If it is a class of its own, pass keep={name!r}."
    ends_in_totals = any(_SUMMARY.fullmatch(column[-1]) for column in table.columns.values())
    spellings: dict[str, str] = {}
    for label, size in sizes.items():
        first = spellings.setdefault(" ".join(label.casefold().split()), label)
        if label.casefold() in MISSING:
            fault = f"the label is missing ({label!r}). Fill it in, or delete the row."
        elif first != label:
            fault = f"{label!r} and {first!r} differ only in case or spaces. Spell them alike."
        elif size == 1 and ends_in_totals and label == table.columns[name][-1]:
            fault = f"{label!r} occurs only in a row that seems to hold totals. Delete the row."
        else:
            continue
        raise table.error(name, label, f"{fault} {or_keep}")
    if lone := [label for label, size in sizes.items() if size == 1]:
        remark = "occurs only once"
        if len(lone) > 1:
            remark += f", as do {len(lone) - 1} more labels"
        table.warn(name, lone[0], f"{remark}. Look for a misspelling, or the wrong target.")
