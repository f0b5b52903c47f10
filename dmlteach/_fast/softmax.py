"""Twin of `mcml.objective.evaluate`, without its n × n arrays. Read that one first.

The part y_iᵀ A y_i of d_ij cancels within J. What is left of −d_ij is the score
s_ij = 2 u_i·x_j − q_j, with u_i = A y_i and q_j = x_jᵀ A x_j. The gradients need the residuals R
only through R·X and the column sums of R.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmlteach._fast.compiler import kernel
from dmlteach._support.threads import map_blocks, own_threads
from dmlteach._support.validation import Floats, Indices

_Rows = NDArray[np.uint32]

_TILE = 2**16  # scores that stay in the second-level cache together
_TASK = 2**19  # pairs that a thread takes at a time: few enough that Ctrl-C is soon heard
_WAVE = 64  # tasks whose column sums are held at once


@own_threads()
def evaluate(A: Floats, Y: Floats, X: Floats, pairs: Any) -> tuple[float, Floats, Floats]:
    sums = _near_pairs_sums if hasattr(pairs, "rows") else _all_pairs_sums
    J, RX, column_sums = sums(Y @ A, np.einsum("ij,ij->i", X @ A, X), X, pairs)
    half = (X.T * (column_sums / 2)) @ X - Y.T @ RX
    return J, half + half.T, RX


def _all_pairs_sums(U: Floats, q: Floats, X: Floats, pairs: Any) -> tuple[float, Floats, Floats]:
    """Use matrix products, over a few anchors at a time."""
    left, right = np.empty((len(U), X.shape[1] + 1)), np.empty((X.shape[1] + 1, len(X)))
    left[:, :-1], left[:, -1], right[:-1], right[-1] = 2 * U, -1, X.T, q
    # Each tile reads all of X, so the wider X is, the more rows must share that cost.
    tile_rows = max(32, _TILE // len(X), min(X.shape[1], 64 * _TILE // len(X)))
    weights, own = pairs.weights, pairs.own_rows
    PX, log_totals = np.empty_like(U), np.empty(len(U))

    def column_sums_of(task: slice) -> Floats:
        column_sums, room = np.zeros(len(X)), np.empty((min(tile_rows, len(U)), len(X)))
        for start in range(task.start, task.stop, tile_rows):
            tile = slice(start, min(start + tile_rows, task.stop))
            scores = np.matmul(left[tile], right, out=room[: tile.stop - start])
            _hide_own_rows(scores, own[tile])
            scores.max(axis=1, out=log_totals[tile])
            _softmax_rows(scores, log_totals[tile], weights[tile], column_sums)
            np.matmul(scores, X, out=PX[tile])
        return column_sums

    task_rows = tile_rows * max(1, _TASK // (tile_rows * len(X)))
    p_columns = _sum_over_tasks(column_sums_of, len(U), task_rows)
    P0X = pairs.p0_times(X)
    J = weights @ log_totals - 2 * np.vdot(U, P0X) + pairs.p0_columns @ q
    return float(J), P0X - PX, pairs.p0_columns - p_columns


def _near_pairs_sums(U: Floats, q: Floats, X: Floats, pairs: Any) -> tuple[float, Floats, Floats]:
    """Touch only the listed pairs."""
    RX, terms = np.zeros_like(U), np.zeros(len(U))

    def column_sums_of(task: slice) -> Floats:
        lists = pairs.rows, pairs.starts[task.start : task.stop + 1], pairs.n_same[task]
        column_sums, room = np.zeros(len(X)), np.empty(len(X))
        results = terms[task], RX[task], column_sums
        _walk_pairs(U[task], q, X, lists, pairs.weights[task], results, room)
        return column_sums

    columns = _sum_over_tasks(column_sums_of, len(U), 1 + _TASK * len(U) // pairs.n_pairs // 2)
    return float(pairs.weights @ terms), RX, columns


def _sum_over_tasks(work: Callable[[slice], Floats], n_anchors: int, task_rows: int) -> Floats:
    """Add up ``work`` over slices of the anchors, in an order that no thread count changes."""
    if n_anchors <= task_rows:
        return work(slice(0, n_anchors))
    tasks = [slice(at, min(at + task_rows, n_anchors)) for at in range(0, n_anchors, task_rows)]

    def wave_sum(wave: list[slice]) -> Floats:
        return reduce(np.add, map_blocks(lambda one: work(wave[one.start]), len(wave), 1))

    return reduce(np.add, (wave_sum(tasks[at : at + _WAVE]) for at in range(0, len(tasks), _WAVE)))


@kernel
def _exponentiate(scores: Floats, top: float) -> float:
    """Replace each score s ≤ top by exp(s − top), to within 2e-14, and return their sum.

    exp(x) is exp(x/64) squared six times, and so near 0 a short Taylor series will do.
    Unlike a call of the library's exp, this loop runs on several numbers at once.
    """
    total = 0.0
    for j in range(len(scores)):
        x = scores[j] - top
        t = max(x, -50.0) / 64
        e = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040 + t / 40320)))
        e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * e)))
        for _ in range(6):
            e *= e
        scores[j] = e = 0.0 if x < -50 else e
        total += e
    return total


@kernel
def _hide_own_rows(scores: Floats, own_rows: Indices) -> None:
    for i in range(len(scores)):
        if own_rows[i] >= 0:
            scores[i, own_rows[i]] = -np.inf


@kernel
def _softmax_rows(scores: Floats, tops: Floats, weights: Floats, column_sums: Floats) -> None:
    """Turn each row into weight · p, add it to column_sums, and turn its top into log Σ exp."""
    for i in range(len(scores)):
        row = scores[i]
        total = _exponentiate(row, tops[i])
        scale = weights[i] / total
        for j in range(len(row)):
            row[j] *= scale
            column_sums[j] += row[j]
        tops[i] += np.log(total)


@kernel
def _walk_pairs(
    U: Floats,
    q: Floats,
    X: Floats,
    lists: tuple[_Rows, Indices, Indices],
    weights: Floats,
    results: tuple[Floats, Floats, Floats],
    room: Floats,
) -> None:
    """Fill in each anchor's term of J, its row of R·X, and the column sums of R."""
    (all_rows, starts, n_same), (terms, RX, column_sums) = lists, results
    for i in range(len(U)):
        if n_same[i] == 0:
            continue
        rows = all_rows[starts[i] : starts[i + 1]]
        scores = room[: len(rows)]
        top = _score_rows(U[i], q, X, rows, scores)
        same_total = 0.0
        for j in range(n_same[i]):
            same_total += scores[j]
        total = _exponentiate(scores, top)
        terms[i] = top + np.log(total) - same_total / n_same[i]
        p0, scale = weights[i] / n_same[i], weights[i] / total
        for j in range(len(rows)):
            scores[j] = residual = p0 * (j < n_same[i]) - scale * scores[j]
            column_sums[rows[j]] += residual
        _add_rows(scores, X, rows, RX[i])


# A loop over a few features spends most of its time starting and ending, so these two take four
# rows at once.


@kernel
def _score_rows(u: Floats, q: Floats, X: Floats, rows: _Rows, scores: Floats) -> float:
    """Set scores to 2·X[rows]·u − q[rows], and return the largest."""
    top, last = -np.inf, len(rows) - 1
    for j0 in range(0, len(rows), 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)  # the last may repeat
        a, b, c, d = rows[j0], rows[j1], rows[j2], rows[j3]
        sa = sb = sc = sd = 0.0
        for f in range(len(u)):
            sa += u[f] * X[a, f]
            sb += u[f] * X[b, f]
            sc += u[f] * X[c, f]
            sd += u[f] * X[d, f]
        sa, sb, sc, sd = 2 * sa - q[a], 2 * sb - q[b], 2 * sc - q[c], 2 * sd - q[d]
        scores[j3], scores[j2], scores[j1], scores[j0] = sd, sc, sb, sa
        top = max(top, max(max(sa, sb), max(sc, sd)))
    return top


@kernel
def _add_rows(r: Floats, X: Floats, rows: _Rows, total: Floats) -> None:
    """Add r·X[rows] to total."""
    whole = len(rows) - len(rows) % 4
    for j in range(0, whole, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        ra, rb, rc, rd = r[j], r[j + 1], r[j + 2], r[j + 3]
        for f in range(len(total)):
            total[f] += ra * X[a, f] + rb * X[b, f] + rc * X[c, f] + rd * X[d, f]
    for j in range(whole, len(rows)):
        for f in range(len(total)):
            total[f] += r[j] * X[rows[j], f]
