"""Which rows learn, which are searched, and which are judged."""

from typing import Any, NamedTuple

import numpy as np

from dmlteach._support.validation import Indices
from dmlteach.comparison._groups import N_FOLDS, linked


class Fold(NamedTuple):
    train: Indices
    searches: list[tuple[Indices, Indices]]  # the rows that are searched, and their queries


def sample(codes: Indices, n_rows: int, rng: np.random.Generator) -> Indices:
    """Return rows in a random order: ten of each class, and the rest in proportion."""
    rows, sizes = rng.permutation(len(codes)), np.bincount(codes)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    rank = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[codes[rows]]
    turn = np.maximum(rank - 9, 0) / sizes[codes[rows]]
    order = np.lexsort((rng.permutation(len(sizes))[codes[rows]], turn))
    return rng.permutation(rows[order[:n_rows]])


def partition(codes: Indices, groups: Indices, n_parts: int, rng: np.random.Generator) -> Indices:
    """Return each row's part. Whole groups go to the parts in turn, class by class."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    classes = rng.permutation(codes.max() + 1)[codes[first]]
    order = np.lexsort((rng.random(len(first)), classes))
    return np.argsort(order)[group] % n_parts


def split(
    codes: Indices,
    groups: Indices,
    by_class: bool,
    is_search: bool,
    n_repeats: int,
    rng: np.random.Generator,
    times: Indices | None = None,
) -> tuple[list[Fold], int]:
    """Return the folds, and the number of independent sets of rows that they are made of."""
    units = linked(groups, codes) if by_class else groups
    if (n_units := len(np.unique(units))) < N_FOLDS:
        what = "classes that share no group" if by_class else "different rows or groups"
        raise ValueError(
            f"The rows fall into only {n_units} {what}, and {N_FOLDS} folds need at least "
            f"{N_FOLDS}. Identical rows, and the rows of a group, count as one, and "
            "so do groups that share a row. Add more, or pass other groups."
        )
    if times is None:
        repeats = [partition(codes, units, N_FOLDS, rng) for _ in range(n_repeats)]
        masks = [(parts != k, parts == k) for parts in repeats for k in range(N_FOLDS)]
    else:
        masks = _forward(times, units, rng)
    folds = []
    for train, test in (map(np.flatnonzero, pair) for pair in masks):
        if not 1 < len(np.unique(codes[train])) < len(train):
            rows = "With a fold held out, the other" if times is None else "The earliest"
            raise ValueError(
                f"{rows} rows have only one class, or no two rows of a class, so nothing can be "
                "learned from them. Add rows or groups to the small classes."
            )
        searches = [(train, test)]
        if by_class or is_search:  # the learner must not have seen the searched rows either
            half = partition(codes[test], groups[test], 2, rng) == 0
            searches = [(test[half], test[~half]), (test[~half], test[half])]
            if not np.isin(codes[test[half]], codes[test[~half]]).any():
                raise ValueError(
                    "In one fold no held-out row has a classmate to find, outside its own "
                    "group. Add rows or groups, drop the classes of one row, or score by "
                    "accuracy on the known classes."
                )
        folds.append(Fold(train, searches))
    return folds, n_units


def _forward(times: Indices, units: Indices, rng: np.random.Generator) -> list[tuple[Any, Any]]:
    """Return train and test masks for each of five periods in the last two thirds of the rows.

    Each period trains on earlier rows, and rows of one time stay together. A group that has earlier
    rows can be tested only if those are left out of training, so each period tests a fifth of such
    groups, and all the new ones.
    """
    values, ranks, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(values) <= N_FOLDS:
        raise ValueError(
            f"The rows have only {len(values)} different times, and folds that go forward need "
            f"{N_FOLDS + 1}. Use a finer time, or drop it."
        )
    shares = np.linspace(1 / 3, 1, N_FOLDS + 1)[:-1]
    starts = np.searchsorted(np.cumsum(sizes), shares * len(times), side="right")
    steps = np.arange(N_FOLDS)  # each period gets at least one time
    starts = np.maximum.accumulate(np.clip(starts - steps, 1, len(values) - N_FOLDS)) + steps
    periods, masks = np.searchsorted(starts, ranks, side="right") - 1, []
    for period in range(N_FOLDS):
        is_past, is_now = periods < period, periods == period
        known = rng.permutation(np.intersect1d(units[is_past], units[is_now]))
        is_judged = is_now & ~np.isin(units, np.delete(known, np.s_[::N_FOLDS]))
        masks.append((is_past & ~np.isin(units, units[is_judged]), is_judged))
    return masks


def searching_all(
    folds: list[Fold], groups: Indices, times: Indices | None, n_sampled: int
) -> list[Fold]:
    """Return the folds with the rows outside the sample added to those that k-NN searches.

    In the sample alone, rare classes are commoner than in the table, and win too many votes.
    """
    rest, longer = np.arange(n_sampled, len(groups)), []
    for train, [(_, test)] in folds:
        others = rest[~np.isin(groups[rest], groups[test])]
        if times is not None:
            others = others[times[others] < times[test].min()]
        longer.append(Fold(train, [(np.concatenate([train, others]), test)]))
    return longer
