"""Rows to hold out, for choosing a setting.

A copy of a training row would flatter a model that overfits. So copies stay in one fold, and so do
near copies, such as repeated measurements or augmented images.
"""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dmlteach._support.validation import Floats, Indices

_N_FOLDS = 4
_ENOUGH = 1000  # held-out rows that tell settings apart
_MOST_COPIES = 32


def held_out_folds(X: Floats, codes: Indices) -> list[Indices]:
    """Deal the groups of copies to the folds like cards, class by class, until enough are out.

    A class of one group is never held out. A fold is dropped if it leaves no two classmates.
    """
    n_folds, fold, n_dealt = max(_N_FOLDS, len(X) // _ENOUGH), np.full(len(X), -1), 0
    for members in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
        n_groups, groups = copy_groups(X[members]) if len(members) > 1 else (1, members)
        if n_groups > 1:
            fold[members] = (n_dealt + groups) % n_folds
            n_dealt += n_groups
    wanted = range(min(_N_FOLDS, math.ceil(_ENOUGH * n_folds / len(X))))
    masks = (fold == number for number in wanted)
    return [np.flatnonzero(m) for m in masks if m.any() and np.bincount(codes[~m]).max() > 1]


def copy_groups(X: Floats) -> tuple[int, Indices]:
    """Return the number of groups among the rows of one class, and each row's group.

    A row's near copies are its nearest rows up to a gap, beyond which the next is twice as far.
    More than a third of the class is a cluster, and not a set of copies.
    """
    X, k = X - X.mean(axis=0), min(max(len(X) // 3, 1), _MOST_COPIES)
    lengths, links = np.einsum("ij,ij->i", X, X), []
    for first in range(0, len(X), 256):
        sizes = lengths[first : first + 256, None] + lengths
        squares = sizes - 2 * X[first : first + 256] @ X.T
        squares[squares <= 1e-14 * sizes] = 0
        order = np.argpartition(squares, k)[:, : k + 1]
        near = np.take_along_axis(squares, order, axis=1)
        ascending = np.sort(near)
        before, after = ascending[:, :-1], ascending[:, 1:]
        reach = np.max(before, axis=1, keepdims=True, initial=0, where=after > 4 * before)
        i, place = np.nonzero(near <= reach)
        links.append([first + i, order[i, place]])
    i, j = np.hstack(links)
    return connected_components(coo_array((np.ones(len(i)), (i, j)), shape=(len(X),) * 2))
