"""Large problems without Numba: each plain function, fed a block at a time to bound the memory.

Each function here takes the plain one of its name, and then that one's arguments.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from dmlteach._fast.implicit_z import ImplicitZ, require_sigma
from dmlteach._support.validation import Floats, Indices

Plain = Callable[..., Any]

_BLOCK = 2**18  # numbers in each of the plain function's arrays


def _blocks(n: int, numbers_each: int, at_least: int = 1) -> list[slice]:
    size = max(at_least, _BLOCK // max(numbers_each, 1))
    return [slice(at, at + size) for at in range(0, max(n, 1), size)]


def _by_query(plain: Plain, X: Floats, codes: Indices, *rest: Any) -> list[Any]:
    *about_queries, k = rest
    blocks = _blocks(len(about_queries[0]), len(X))
    return [plain(X, codes, *(part[at] for part in about_queries), k) for at in blocks]


def nearest(plain: Plain, *arguments: Any) -> Indices:
    return np.concatenate(_by_query(plain, *arguments), axis=1)


def near_rows(plain: Plain, *arguments: Any) -> Any:
    return np.concatenate(_by_query(plain, *arguments))


def score_lists(plain: Plain, *arguments: Any) -> Floats:
    return np.hstack(_by_query(plain, *arguments))


def closest(plain: Plain, X: Floats, centres: Floats) -> Indices:
    return np.concatenate([plain(X[at], centres) for at in _blocks(len(X), len(centres))])


def sigma(plain: Plain, X: Floats, triplets: Any) -> tuple[Floats, float]:
    d, (_, near, far) = X.shape[1], triplets
    require_sigma(d)
    blocks = (triplets._replace(near=near[at], far=far[at]) for at in _blocks(len(near), d, d))
    Sigma, size = np.zeros((d, d)), 0.0
    for block in blocks:
        part, part_size = plain(X, block)
        Sigma, size = Sigma + part, size + part_size
    return Sigma, size


class _UncompiledZ(ImplicitZ):
    def __matmul__(self, w: Floats) -> Floats:
        distances = np.concatenate([self.squares(numbers) @ w for numbers in self._pair_blocks()])
        return distances[self.far] - distances[self.near]

    def __rmatmul__(self, alpha: Floats) -> Floats:
        n = len(self.pairs)
        on_pairs = np.bincount(self.far, alpha, n) - np.bincount(self.near, alpha, n)
        return np.sum([on_pairs[at] @ self.squares(at) for at in self._pair_blocks()], axis=0)

    def __getitem__(self, rows: Indices | slice) -> Floats:
        near, far = self.near[rows], self.far[rows]
        Z = np.empty((len(near), self.shape[1]))
        for at in _blocks(*Z.shape):
            Z[at] = self.squares(far[at]) - self.squares(near[at])
        return Z

    def squares(self, numbers: Any) -> Floats:
        """Return a_ij for the pairs of these numbers."""
        i, j = self.pairs[numbers].T
        return (self.R[i] - self.R[j]) ** 2

    def _pair_blocks(self) -> list[Any]:
        numbers = np.arange(len(self.pairs))
        return [numbers[at] for at in _blocks(len(numbers), self.shape[1])]

    @cached_property
    def row_norms(self) -> Floats:
        return np.concatenate([np.linalg.norm(self[at], axis=1) for at in _blocks(*self.shape)])


def z_matrix(plain: Plain, *arguments: Any) -> ImplicitZ:
    return _UncompiledZ(*arguments)


def evaluate(plain: Plain, A: Floats, Y: Floats, X: Floats, pairs: Any) -> tuple[Any, ...]:
    J, G, RX = 0.0, np.zeros_like(A), np.empty_like(Y)
    for at in _blocks(len(Y), len(X), at_least=len(A)):
        J_part, G_part, RX[at] = plain(A, Y[at], X, pairs.of_anchors(at))
        J, G = J + J_part, G + G_part
    return J, G, RX


def _for_each_pair(plain: Plain, X: Floats, pairs: Indices, *rest: Any) -> Floats:
    return np.concatenate([plain(X, pairs[at], *rest) for at in _blocks(len(pairs), X.shape[1])])


def _summed_over_pairs(plain: Plain, X: Floats, pairs: Indices, weights: Floats) -> Any:
    blocks = _blocks(len(pairs), X.shape[1], at_least=len(X))
    return sum(plain(X, pairs[at], weights[at]) for at in blocks)


def _whole(plain: Plain, *arguments: Any) -> Any:
    """For the plain functions that hold no large array."""
    return plain(*arguments)


squared_distances = weighted_distances = _for_each_pair
laplacian_product = weighted_squares = _summed_over_pairs
sweep = project_pairs = sum_hinges = evaluate_rows = _whole
