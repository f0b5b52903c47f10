"""Twins for ``tpdml/``. Most work on each pair once, and not on each triplet."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmlteach._fast.compiler import kernel
from dmlteach._fast.pair_sums import (
    laplacian_product,
    squared_distances,
    weighted_distances,
    weighted_squares,
)
from dmlteach._support.memory import require_memory
from dmlteach._support.threads import map_blocks
from dmlteach._support.validation import Floats, Indices

_Numbers = NDArray[np.uint32]


def sigma(X: Floats, triplets: Any) -> tuple[Floats, float]:
    """Twin of `sigma`: Σ = XᵀGX, for the Laplacian G of the pairs, each weighted by its uses."""
    require_sigma(X.shape[1])
    pairs, near, far = triplets
    X = X - X.mean(axis=0)  # or a large offset would swallow the differences
    as_far, as_near = (np.bincount(numbers, minlength=len(pairs)) for numbers in (far, near))
    Sigma = X.T @ laplacian_product(X, pairs, (as_far - as_near).astype(np.float64))
    return (Sigma + Sigma.T) / 2, squared_distances(X, pairs) @ (as_far + as_near)


def require_sigma(d: int) -> None:
    require_memory(48 * d**2, f"Σ, of {d:,} × {d:,} entries,", "Reduce the features by PCA first.")


@kernel
def _gather(distances: Floats, near: _Numbers, far: _Numbers) -> Floats:
    margins = np.empty(len(near))
    for t in range(len(near)):
        margins[t] = distances[far[t]] - distances[near[t]]
    return margins


@kernel
def _scatter(alpha: Floats, near: _Numbers, far: _Numbers, n_pairs: int) -> Floats:
    pair_weights = np.zeros(n_pairs)
    for t in range(len(near)):
        pair_weights[far[t]] += alpha[t]
        pair_weights[near[t]] -= alpha[t]
    return pair_weights


@kernel
def _row_norms(R: Floats, pairs: Indices, near: _Numbers, far: _Numbers) -> Floats:
    norms = np.empty(len(near))
    for t in range(len(near)):
        i, j = np.uintp(pairs[near[t], 0]), np.uintp(pairs[near[t], 1])
        l, total = np.uintp(pairs[far[t], 1]), 0.0
        for k in range(R.shape[1]):
            total += ((R[i, k] - R[l, k]) ** 2 - (R[i, k] - R[j, k]) ** 2) ** 2
        norms[t] = np.sqrt(total)
    return norms


@kernel
def _rows(R: Floats, pairs: Indices, near: _Numbers, far: _Numbers) -> Floats:
    Z = np.empty((len(near), R.shape[1]))
    for t in range(len(near)):
        i, j, l = pairs[near[t], 0], pairs[near[t], 1], pairs[far[t], 1]
        for k in range(R.shape[1]):
            Z[t, k] = (R[i, k] - R[l, k]) ** 2 - (R[i, k] - R[j, k]) ** 2
    return Z


class ImplicitZ:
    """Z without its T × m entries: ``Z @ w``, ``alpha @ Z`` and ``Z[rows]`` work as on an array.

    We store only the rotated rows R, which stay in the cache where Z would not. A product works out
    each pair's a_ij as it goes, once for all the triplets that share it.
    """

    __array_ufunc__ = None  # makes NumPy hand `alpha @ Z` to __rmatmul__

    def __init__(self, X: Floats, triplets: Any, A: Floats) -> None:
        self.pairs, self.near, self.far = triplets
        self.R = (X - X.mean(axis=0)) @ A
        self.shape = (len(self.near), A.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __matmul__(self, w: Floats) -> Floats:
        return _gather(weighted_distances(self.R, self.pairs, w), self.near, self.far)

    def __rmatmul__(self, alpha: Floats) -> Floats:
        on_pairs = _scatter(alpha, self.near, self.far, len(self.pairs))
        return weighted_squares(self.R, self.pairs, on_pairs)

    def __getitem__(self, rows: Indices | slice) -> Floats:
        return _rows(self.R, self.pairs, self.near[rows], self.far[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        T, m = self.shape
        require_memory(
            8 * T * m, f"Z, of {T:,} × {m:,} entries,", "TPDML(solver='auto') never forms Z."
        )
        return self[:]

    @cached_property
    def row_norms(self) -> Floats:
        return _row_norms(self.R, self.pairs, self.near, self.far)


#: Twin of `z_matrix`.
z_matrix = ImplicitZ


def row_norms(Z: ImplicitZ) -> Floats:
    return Z.row_norms


def weighted_gram(Z: Floats, weights: Floats) -> Floats:
    def gram(rows: slice) -> Floats:
        scaled = Z[rows] * np.sqrt(weights[rows])[:, None]
        return scaled.T @ scaled

    m = Z.shape[1]
    return sum(map_blocks(gram, len(Z), max(4 * m, 2**25 // m**2)), np.zeros((m, m)))
