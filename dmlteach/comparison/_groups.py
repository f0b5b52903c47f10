"""Which rows must stay in one fold: the rows of one subject, and the copies of a row."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dmlteach._support.validation import Floats, Indices
from dmlteach.files import roles
from dmlteach.files.cells import as_ids
from dmlteach.files.evidence import MIN_VALUES, numbered

N_FOLDS = roles.MIN_GROUPS
_MANY = 0.05


def linked(*ties: Any) -> Indices:
    """Number the sets of rows that are linked by sharing a value in any of these arrays."""
    rows, ends = np.arange(len(ties[0])), np.zeros(0, dtype=np.intp)
    for tie in map(np.asarray, ties):  # link each row to the first that has its value
        _, first, value = np.unique(numbered(tie), return_index=True, return_inverse=True)
        ends = np.append(ends, first[value])
    links = sparse.coo_array((np.ones(len(ends)), (np.tile(rows, len(ties)), ends)), 2 * rows.shape)
    return connected_components(links, directed=False)[1]


def ties(columns: Any, found: Any, given: Any, n_rows: int, notes: list[str]) -> Indices:
    """Number each row's group, and note the ids that the groups do not keep together."""
    values = next((columns[name] for name in columns if found[name] == roles.GROUPS), given)
    groups = np.arange(n_rows)
    if values is not None:
        # A blank takes the id above it, since merged cells are saved in that way.
        groups = numbered((ids := as_ids(values)).ffill())
        if ids.hasnans:
            notes.append(f"Rows without a group ({ids.isna().sum():,}) went with the row above.")
    for name, column in columns.items():
        is_subject = found[name] == roles.FEATURE and roles.may_name_subjects(str(name))
        if found[name] == roles.IDENTIFIER or (is_subject and column.nunique() < MIN_VALUES):
            ids = as_ids(column)
            if ids.nunique() > 2 and linked(groups, ids).max() < linked(groups).max():
                notes.append(
                    f"Column {name!r} has values that span several folds. If they are subjects, "
                    "the scores hold for more rows of those subjects, and not for new ones."
                )
    return groups


def with_copies(
    points: Floats, groups: Indices, notes: list[str]
) -> tuple[Indices, Indices | None]:
    """Return the groups with identical rows joined, and looser groups or None.

    The looser groups do not join rows that repeat by chance: those that could well arise if each
    column were drawn independently from the other rows. They are None unless many rows do so.
    """

    def n_alike(column: Any) -> Any:
        values = numbered(column)
        return np.bincount(values)[values]

    copies = pd.util.hash_pandas_object(pd.DataFrame(points), index=False).to_numpy()
    n, own, together = len(copies), n_alike(copies), linked(copies, groups)
    if n_copies := n - len(pd.unique(copies)):
        notes.append(f"Identical rows were kept in one fold. Repeats: {n_copies:,}.")
    if np.mean(own > 1) <= _MANY:
        return together, None
    expected = np.full(n, float(n))
    for column in points.T:
        expected *= (n_alike(column) - own) / np.maximum(n - own, 1)
    apart = linked(np.where(expected > _MANY, np.nan, numbered(copies)), groups)
    return together, apart if apart.max() > together.max() + _MANY * n else None
