"""Which rows learn, which are searched, and which are judged."""

from typing import NamedTuple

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
    folds = []
    for _ in range(n_repeats):
        parts = partition(codes, units, N_FOLDS, rng)
        for part in range(N_FOLDS):
            train, test = np.flatnonzero(parts != part), np.flatnonzero(parts == part)
            if not 1 < len(np.unique(codes[train])) < len(train):
                raise ValueError(
                    "With a fold held out, the other rows have only one class, or no two rows of "
                    "a class. Add rows or groups to the small classes."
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


def searching_all(folds: list[Fold], groups: Indices, n_sampled: int) -> list[Fold]:
    """Let k-NN search the rows after the sample too, as the model will.

    In the sample alone, rare classes are commoner than in the table, and win too many votes.
    """
    rest, longer = np.arange(n_sampled, len(groups)), []
    for train, [(_, test)] in folds:
        others = rest[~np.isin(groups[rest], groups[test])]
        longer.append(Fold(train, [(np.concatenate([train, others]), test)]))
    return longer
