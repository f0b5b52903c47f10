"""How a column's values go with the classes: the facts that `roles` decides by.

A column holds floats or text, with NaN for a gap. ``codes`` numbers each row's class.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dmlteach._support.validation import Floats, Indices
from dmlteach.files.cells import as_levels

_SAME_VALUE, _RIGHT_CLASS = 0.98, 0.95
# The most joined tables whose row numbers are recognised. With more, an ordinary count of events
# would pass too, as its higher values are also rarer.
_MOST_TABLES = 10
MIN_VALUES = 10  # with fewer, a column is a scale or a category, and no id
_MIN_ROWS = 10  # with fewer, a measurement may follow the classes by chance


def numbered(values: Any, gaps_alike: bool = False) -> Indices:
    """Number the values. Each gap gets a number of its own, unless ``gaps_alike``."""
    numbers = pd.factorize(values, use_na_sentinel=not gaps_alike)[0]
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)


def first_copies(columns: list[Any]) -> Any:
    """Mark the rows that repeat no earlier row."""
    rows = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        rows = numbered(rows * len(rows) + numbered(column, gaps_alike=True))
    return ~pd.Index(rows).duplicated()


def may_be_row_numbers(column: Floats, all_differ: bool) -> bool:
    """Say whether the rows' numbers could have become these, by scaling, filtering or joining."""
    values, times = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < MIN_VALUES or not np.isfinite(values).all():
        return False
    is_whole, span = np.array_equal(values, values.round()), np.ptp(values)
    if all_differ:
        grid, step = np.linspace(values[0], values[-1], len(values), retstep=True)
        is_scaled = np.abs(values - grid).max() <= step / 2  # a file rounds its numbers
        if is_scaled or (is_whole and span < 2 * len(values)):
            return True
    # Each joined table counts from 0 or 1, and only the longer ones reach the higher numbers.
    is_count = is_whole and values[0] in (0, 1) and span == len(values) - 1
    return bool(is_count and times[-1] < times[0] <= _MOST_TABLES and max(np.diff(times)) <= 0)


def other_dummies(columns: Mapping[Any, Any], codes: Indices, label: Any) -> list[Any]:
    """If the labels are one of a category's 0/1 columns, such as kind_a, return the others."""
    if len(codes) < _MIN_ROWS or codes.max() != 1:
        return []
    stem = str(label).rpartition("_")[0]
    flags = {
        name: column
        for name, column in columns.items()
        if str(name).rpartition("_")[0] == stem and set(pd.unique(column)) == {0, 1}
    }
    for is_on in (codes == 0, codes == 1):
        others = [name for name, column in flags.items() if not column[is_on].any()]
        if np.all(sum(flags[name] for name in others) + is_on == 1):
            return others
    return []


def marks_off_classes(column: Any, codes: Indices, is_new: Any) -> bool:
    """Say whether the commonest value, or gap, is in some classes' rows and in no others."""
    values = pd.factorize(column, sort=True)[0] + 1
    has_it = values == (commonest := np.bincount(values).argmax())
    is_marked = 2 * np.bincount(codes, has_it) > np.bincount(codes)
    agrees = has_it == is_marked[codes]
    # Count the agreeing rows in the unmarked classes and in the marked. Leave out repeated rows,
    # and one row of each class, which would agree in any case.
    support = np.bincount(is_marked, np.bincount(codes, agrees & is_new) - 1, 2)
    # If the commonest value is the gap, check only the marked classes: others may have gaps too.
    if commonest == 0:
        agrees = agrees[is_marked[codes]]
    return bool(support.min() >= 3 and agrees.mean() >= _SAME_VALUE)


class Tally:
    """A contingency table: the number of rows for each value and class. Gaps are not counted.

    With ``groups``, a group's rows with the same value and class count once, so that they do not
    predict each other.
    """

    def __init__(self, column: Any, codes: Indices, groups: Indices | None = None) -> None:
        is_counted, self.n_classes = pd.notna(column), codes.max() + 1
        n_filled = is_counted.sum()
        if groups is not None:
            is_counted &= first_copies([column, codes, groups])
        ranks, self.values = pd.factorize(column[is_counted], sort=True)
        self.n_values, self.all_differ = len(self.values), len(self.values) == n_filled
        cells, self.counts = np.unique(
            ranks * self.n_classes + codes[is_counted], return_counts=True
        )
        self.ranks, self.codes = np.divmod(cells, self.n_classes)  # in the order of the values
        self.sizes = np.bincount(self.codes, self.counts, self.n_classes)

    def is_nested(self) -> bool:
        """Say whether each value occurs in one class only."""
        return len(self.counts) == self.n_values > 1

    def recodes_the_classes(self) -> bool:
        """Say whether each class has a value of its own, in nearly all of its rows."""
        if self.sizes.sum() < max(_MIN_ROWS, 2 * self.n_classes) or self.n_classes < 2:
            return False
        usual = self.ranks[self.counts >= _SAME_VALUE * self.sizes[self.codes]]
        return len(set(usual)) == self.n_classes

    def gives_the_class(self) -> bool:
        """Say whether a row's class follows from its value, each class counting equally.

        Each row is held out, and the others with its value vote. If there are none, those with the
        nearest number vote; text that occurs once is not judged.
        """
        is_text = self.values.dtype == object
        n_runs = 1 + np.count_nonzero(np.diff(self.codes))
        if not is_text and self.is_nested() and n_runs == np.count_nonzero(self.sizes) > 1:
            return True  # the classes' ranges do not overlap
        # For each value: its commonest class, and that class's lead over the next.
        order = np.lexsort((-self.counts, self.ranks))
        first = np.searchsorted(self.ranks, np.arange(self.n_values))
        counts, totals = self.counts[order], np.bincount(self.ranks, self.counts)
        winner, most = self.codes[order][first], counts[first]
        lead = most - np.where(totals > most, np.append(counts, 0)[first + 1], 0)
        n_right = np.where(lead > 1, most, 0)
        is_single = totals == 1
        if is_text:
            judged = np.bincount(self.codes, self.counts * ~is_single[self.ranks], self.n_classes)
        else:
            steps = np.diff(self.values, prepend=-np.inf, append=np.inf)
            nearest = np.arange(self.n_values) + np.where(steps[:-1] <= steps[1:], -1, 1)
            nearest = nearest.clip(0, self.n_values - 1)
            n_right += is_single & (winner[nearest] == winner) & (lead[nearest] > 0)
            judged = self.sizes
        shares = np.bincount(winner, n_right, self.n_classes)[judged > 0] / judged[judged > 0]
        return len(shares) > 1 and bool(shares.mean() >= _RIGHT_CLASS)


def as_points(columns: list[pd.Series], n_rows: int) -> Floats:
    """Return rough coordinates for the rows: a category is its rank, and a gap the mean."""
    points = np.zeros((n_rows, len(columns)))
    for j, column in enumerate(columns):
        if column.dtype != float:
            column = pd.Series(pd.factorize(as_levels(column), sort=True)[0])
        points[:, j] = np.nan_to_num(column.fillna(column.mean()))
    return points
