"""Twin of `mcml.objective.evaluate_rows`, which visits each pair of rows once and not twice.

With E_ij = exp(−d_ij) and c_i = (row i's weight in J) / Σ_j E_ij, the pair's two probabilities add
E_ij·(c_i + c_j) to G's weight. So one pass stores the upper triangle of E, and another uses it.
"""

from typing import Any

import numpy as np

from dmlteach._fast import softmax
from dmlteach._fast.compiler import kernel
from dmlteach._support.threads import map_blocks, own_threads
from dmlteach._support.validation import Floats

_MAX_ROWS = 4096  # whose triangle takes 67 MB
_LEAST_FEATURES = 12  # with fewer, the time saved is not worth that memory
_STRIP = 128  # rows of the triangle that a thread takes at a time


@own_threads()
def evaluate_rows(A: Floats, X: Floats, pairs: Any) -> tuple[float, Floats]:
    n, XA = len(X), X @ A
    if n > _MAX_ROWS or len(A) < _LEAST_FEATURES:
        return softmax.evaluate(A, X, X, pairs)[:2]
    q = np.einsum("ij,ij->i", XA, X)
    left, right = np.c_[2 * XA, -q, -np.ones(n)], np.c_[X, np.ones(n), q]
    room, WX = np.empty(n * (n + _STRIP) // 2 + _STRIP**2), np.empty_like(X)

    def strip(at: slice) -> Floats:
        first = at.start * (2 * n - at.start + _STRIP) // 2
        return room[first : first + (at.stop - at.start) * (n - at.start)].reshape(-1, n - at.start)

    def totals_of(at: slice) -> Floats:
        return _exponentiate(np.matmul(left[at], right[at.start :].T, out=strip(at)), n)

    def degrees_of(at: slice) -> Floats:
        degrees = _weigh(strip(at), c[at.start :], n)
        np.matmul(strip(at), X[at.start :], out=WX[at])
        return degrees

    totals = np.sum(map_blocks(totals_of, n, _STRIP), axis=0)
    if not 1e-240 < totals.min() <= totals.max() < 1e240:  # then each row needs its own scale
        return softmax.evaluate(A, X, X, pairs)[:2]
    c, P0X, ideal = pairs.weights / totals, pairs.p0_times(X), pairs.weights + pairs.p0_columns
    degrees = np.sum(map_blocks(degrees_of, n, _STRIP), axis=0)
    half = X.T @ (X * ((ideal - degrees) / 2)[:, None] - P0X + WX)
    return float(ideal @ q - 2 * np.vdot(XA, P0X) + pairs.weights @ np.log(totals)), half + half.T


@kernel
def _exponentiate(strip: Floats, n: int) -> Floats:
    """Exponentiate above the diagonal, clear the rest, and return what each of n rows gains.

    exp(x) = 2ᵏ·exp(r), with r so small that a short series will do. This form vectorises.
    """
    totals = np.zeros(n)
    for i in range(len(strip)):
        strip[i, : i + 1] = 0
        row, columns, total = strip[i, i + 1 :], totals[n - strip.shape[1] + i + 1 :], 0.0
        for j in range(len(row)):
            x = min(max(row[j], -600.0), 600.0)
            k = np.int32(x * 1.4426950408889634 + 1023.5)
            r = x - (k - 1023) * 0.6931471805599453
            e = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r / 39916800)))
            e = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * e))
            e = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * e)))
            row[j] = e = e * np.int64(np.int64(k) << 52).view(np.float64)
            columns[j] += e
            total += e
        totals[n - strip.shape[1] + i] += total
    return totals


@kernel
def _weigh(strip: Floats, c: Floats, n: int) -> Floats:
    """Multiply each E_ij by c_i + c_j, and return what the sums of n rows gain."""
    degrees = np.zeros(n)
    columns = degrees[n - len(c) :]
    for i in range(len(strip)):
        row, c_i, total = strip[i], c[i], 0.0
        for j in range(len(row)):
            row[j] = weight = row[j] * (c_i + c[j])
            columns[j] += weight
            total += weight
        columns[i] += total
    return degrees
