"""Which rows must stay in one fold: copies of a row, and the rows of one subject."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dmlteach._support.validation import Indices
from dmlteach.comparison._steps import as_levels

N_FOLDS = 5
_MANY = 0.05


def linked(*ties: Any) -> Indices:
    """Number the sets of rows that are linked by sharing a value in any of these arrays."""
    rows, ends = np.arange(len(ties[0])), np.zeros(0, dtype=np.intp)
    for tie in map(np.asarray, ties):  # link each row to the first that has its value
        _, first, value = np.unique(pd.factorize(tie)[0], return_index=True, return_inverse=True)
        ends = np.append(ends, np.where(pd.isna(tie), rows, first[value]))
    links = sparse.coo_array((np.ones(len(ends)), (np.tile(rows, len(ties)), ends)), 2 * rows.shape)
    return connected_components(links, directed=False)[1]


def as_ids(values: Any) -> pd.Series:
    """Make "P03" and "p03 " one subject, and an empty cell none."""
    ids = as_levels(pd.Series(values)).str.casefold()
    return ids.mask(ids == "")


def subjects(ids: dict[Any, Any], copies: Any, codes: Indices, notes: list[str]) -> list[Any]:
    """Return those of these columns by which the rows can be grouped."""
    ties: list[Any] = []
    for name, values in ids.items():
        values = as_ids(values)
        n_values, n_gaps = values.nunique(), values.isna().sum()
        is_the_label = len(set(zip(values, codes, strict=True))) == codes.max() + 1
        if is_the_label or not 2 < n_values < len(values):
            continue
        values = values.ffill()  # as merged cells are saved
        if n_values < N_FOLDS:
            notes.append(
                f"{name!r} has too few values to hold one out. If they are subjects, the scores "
                "hold for more rows of those same subjects, and not for new ones."
            )
        elif linked(copies, *ties, values).max() + 1 < min(n_values, 2 * N_FOLDS):
            notes.append(f"{name!r} would link nearly all rows. If it matters, pass it as groups.")
        else:
            gaps = f" Those without one ({n_gaps:,}) went with the row above." if n_gaps else ""
            notes.append(f"Rows that share a value of {name!r} were kept in one fold.{gaps}")
            ties.append(values)
    return ties


def without_chance(features: pd.DataFrame, copies: Any, ties: list[Any]) -> Indices | None:
    """Return groups that leave the rows apart which repeat by chance, if there are many such.

    Those could well be drawn, a column at a time, from the rows that are unlike them.
    """

    def n_alike(column: Any) -> Any:
        values = pd.factorize(column, use_na_sentinel=False)[0]
        return np.bincount(values)[values]

    n, own = len(copies), n_alike(copies)
    if np.mean(own > 1) <= _MANY:
        return None
    expected = np.full(n, float(n))
    for _, column in features.items():
        expected *= (n_alike(column) - own) / np.maximum(n - own, 1)
    apart = linked(np.where(expected > _MANY, np.nan, pd.factorize(copies)[0]), *ties)
    return apart if apart.max() > linked(copies, *ties).max() + _MANY * n else None
