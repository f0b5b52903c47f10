"""The fit of ``solver="stochastic"``, in time linear in the rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dmlteach._support.loop import Loop
from dmlteach._support.threads import map_blocks
from dmlteach._support.validation import Floats, Indices
from dmlteach.mcml._pairs import all_pairs
from dmlteach.mcml.penalty import Penalty, euclidean_scale
from dmlteach.mcml.stochastic import adam, batch_loss, batches
from dmlteach.metric import principal_rows, sorted_eigh

_SAMPLE = 512  # rows from which the Euclidean scale is found
_BLOCK = 2**13
_LEAST_VARIANCE = 1e-2  # added to the classes', so that a flat direction is not stretched for ever
_LEAST_BATCHES, _JUDGING_BATCHES = 300, 4
_SPARE_RANK = 20  # the best A seldom has many more directions than there are classes


class BatchedFit(NamedTuple):
    components: Floats
    objective: float
    logdet_penalty: float
    euclidean_scale: float | None
    history: dict[str, Floats]
    n_iter: int
    warning: str | None  # if max_iter has cut the fit short


def fit_in_batches(
    X: Floats,
    codes: Indices,
    *,
    batch_size: int,
    n_passes: float | None,
    n_components: int | None,
    trace_penalty: float,
    logdet_penalty: float | str | None,
    max_iter: int,
    callback: Callable[[Floats, Floats], object] | None,
    rng: np.random.Generator,
    verbose: bool,
) -> BatchedFit:
    """Learn the map from rows and their class numbers. The parameters are those of `MCML`."""
    lam = 0.0 if logdet_penalty in (None, "auto") else float(logdet_penalty or 0)
    a_pass = max(1, len(X) // batch_size)
    wanted = math.ceil(n_passes * a_pass) if n_passes else max(a_pass, _LEAST_BATCHES)
    n_steps = min(wanted, max_iter)
    problem = BatchedProblem(X, codes, batch_size, trace_penalty, lam, rng)
    start = problem.start[: None if lam else n_components or codes.max() + 1 + _SPARE_RANK]
    with Loop("MCML", n_steps, verbose, n_steps) as loop:
        for J, L in adam(start, problem.next_loss, n_steps):
            if callback:
                callback(problem.T @ L.T @ L @ problem.T.T, X)
            loop.stop(False, objective=J)
    k = n_components or (X.shape[1] if lam else min(X.shape))
    components = principal_rows(L @ problem.T.T, k)
    objective = float(np.mean([problem.next_loss(L)[0] for _ in range(_JUDGING_BATCHES)]))
    warning = None
    if n_steps < wanted:
        warning = (
            f"MCML was to take {wanted:,} batches, but max_iter allows only {n_steps:,}. "
            "Raise max_iter, or lower n_passes."
        )
    return BatchedFit(components, objective, lam, problem.s, loop.history, loop.n_iter, warning)


class BatchedProblem:
    """The rows in single precision, after a map x → Tᵀ(x − mean) that makes the classes round.

    The step sizes therefore need no tuning. A map L here is L·Tᵀ in the input's coordinates.
    """

    def __init__(
        self, X: Floats, codes: Indices, size: int, tau: float, lam: float, rng: np.random.Generator
    ) -> None:
        (n, d), self._codes, self._batches = X.shape, codes, batches(codes, size, rng)
        mean, total, between = _moments(X, codes)
        spread = (1 + _LEAST_VARIANCE) * total - between + tau / 2 * np.eye(d)
        self.s: float | None = None
        if lam:  # the penalty needs axes that are at right angles in the input
            rows = next(batches(codes, _SAMPLE, rng))
            sample = X[rows] - mean
            self.s = euclidean_scale(sample, sample, all_pairs(codes[rows], len(rows)))
            variances, axes = sorted_eigh(spread)
            variances = np.maximum(variances, 0) + lam / (2 * d * self.s)
            self.T, start = axes / np.sqrt(variances), self.s * variances
        else:
            white = _whitening(spread)
            ratios, axes = sorted_eigh(white.T @ between @ white)
            # A starts at start², the log-odds of "classmate" among Gaussian classes, but nowhere
            # at 0, a saddle. T takes half of that, so that noise moves L less where A is small.
            start = np.sqrt(ratios / (1 + ratios) + 0.01) / 2
            self.T = white @ axes * np.sqrt(start)
        self.start: NDArray[Any] = np.diag(np.sqrt(start)).astype(np.float32)
        self._penalty = Penalty(tau * self.T.T @ self.T, lam, start, d) if lam or tau else None
        parts = map_blocks(lambda at: ((X[at] - mean) @ self.T).astype(np.float32), n, _BLOCK)
        self._X = np.concatenate(parts)

    def next_loss(self, L: Floats) -> tuple[float, Floats]:
        rows = next(self._batches)
        return batch_loss(L, self._X[rows], self._codes[rows], self._penalty)


def _moments(X: Floats, codes: Indices) -> tuple[Floats, Floats, Floats]:
    """Return the rows' mean, their covariance, and the part of it that is between the classes."""
    n, shifted = len(X), X - X[0]  # so that a constant column is exactly 0
    mean, sizes = shifted.mean(axis=0), np.bincount(codes)[:, None]
    shifted -= mean
    sums = csr_array((np.ones(n), (codes, np.arange(n)))) @ shifted
    return X[0] + mean, shifted.T @ shifted / n, (sums / sizes).T @ sums / n


def _whitening(covariance: Floats) -> Floats:
    """Return T with TᵀCT = I, leaving out the directions in which only rounding varies."""
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0))
    unit = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    variances, axes = sorted_eigh(unit[:, None] * covariance * unit)
    rank = max(1, int(np.sum(variances > 1e-10)))
    return unit[:, None] * axes[:, :rank] / np.sqrt(np.maximum(variances[:rank], 1e-10))
