"""The fit of ``solver="stochastic"``, in time linear in the rows."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from dmlteach._support.loop import Loop
from dmlteach._support.threads import map_blocks
from dmlteach._support.validation import Floats, Indices, as_generator
from dmlteach._support.warning import warn
from dmlteach.mcml._scaled import LEAST_VARIANCE
from dmlteach.mcml._solve import Settings, validated_penalty
from dmlteach.mcml._whitening import whitening
from dmlteach.mcml.objective import softmax, squared_distances
from dmlteach.mcml.penalty import scale_of_no_slope
from dmlteach.mcml.stochastic import adam, batch_loss, batches, ideal
from dmlteach.metric import principal_rows, shortened, sorted_eigh

_PENALTIES = (0.03, 0.3, 3.0, 100.0, 0.0)  # the first serves most data, so it is preferred
_SAMPLE = 512  # rows from which the Euclidean scale is found
_BLOCK = 2**13
_LEAST_BATCHES, _TRIAL_BATCHES, _JUDGING_BATCHES = 300, 60, 4
_SPARE_RANK = 20  # the best A seldom has many more directions than there are classes


class BatchedFit(NamedTuple):
    components: Floats
    objective: float
    euclidean_scale: float | None
    history: dict[str, Floats]


def fit_in_batches(X: Floats, codes: Indices, lam: float, settings: Settings) -> BatchedFit:
    a_pass = max(1, len(X) // settings.batch_size)
    n_wanted = max(a_pass, _LEAST_BATCHES)
    if settings.n_passes:
        n_wanted = math.ceil(settings.n_passes * a_pass)
    n_steps = min(n_wanted, settings.max_iter or n_wanted)
    if n_steps < n_wanted:
        message = f"MCML was to take {n_wanted:,} batches, but max_iter allows only {n_steps:,}."
        warn(f"{message} Raise max_iter, or lower n_passes.", ConvergenceWarning)
    problem = BatchedProblem(X, codes, lam > 0, settings)
    with Loop("MCML", n_steps, settings.verbose, n_steps) as loop:
        for L, J in adam(problem.start(lam), problem.next_loss, n_steps):
            if settings.callback:
                settings.callback(problem.T @ L.T @ L @ problem.T.T, X)
            loop.stop(False, objective=J)
    objective = float(np.mean([problem.next_loss(L)[0] for _ in range(_JUDGING_BATCHES)]))
    if settings.n_components:
        components = shortened(L @ problem.T.T, X, settings.n_components)
    else:
        components = principal_rows(L @ problem.T.T, X.shape[1] if lam else min(X.shape))
    return BatchedFit(components, objective, problem.s if lam else None, loop.history)


def choose_batched_penalty(X: Floats, codes: Indices, settings: Settings) -> float:
    """Choose λ on held-out rows, by short trainings."""
    short, whole = (partial(_path, settings, n) for n in (_TRIAL_BATCHES, _LEAST_BATCHES))
    enough = max(4000, 10 * X.shape[1])
    if len(X) > 2 * enough:
        rows = next(batches(codes, enough, as_generator(settings.random_state)))
        X, codes = X[rows], codes[rows]
        # Take 0 if it clearly beats the Euclidean metric: so many rows seldom need a penalty.
        if validated_penalty(short, None, (np.inf, 0.0), X, codes, settings, lead=3) == 0:
            return 0.0
    return validated_penalty(short, whole, _PENALTIES, X, codes, settings)


def _path(
    settings: Settings, n_steps: int, X: Floats, codes: Indices, penalties: Sequence[float]
) -> Iterator[Floats]:
    problem = None
    for lam in penalties:
        if lam == np.inf:
            yield np.eye(X.shape[1])
            continue
        if problem is None or not lam:
            problem = BatchedProblem(X, codes, lam > 0, settings)
        L, _ = deque(adam(problem.start(lam), problem.next_loss, n_steps), maxlen=1).pop()
        yield L @ problem.T.T


class BatchedProblem:
    """The rows in single precision, after a map x → Tᵀ(x − mean) that makes the classes round.

    The step sizes therefore need no tuning. A map L here is L·Tᵀ in the input's coordinates.
    """

    def __init__(self, X: Floats, codes: Indices, has_lam: bool, settings: Settings) -> None:
        n, rng = len(X), as_generator(settings.random_state)
        self._codes, self._batches = codes, batches(codes, settings.batch_size, rng)
        self._tau, self._is_penalised = settings.trace_penalty, has_lam or settings.trace_penalty
        self._rank = settings.n_components or codes.max() + 1 + _SPARE_RANK
        # X may fill much of the memory, so hold only one copy of it at a time: whiten first.
        white = None if self._is_penalised else whitening(X)
        centred = X - X[0]  # subtract a row first, so that a constant column is exactly 0
        centred -= (mean := centred.mean(axis=0))
        # The covariance between the classes is betweenᵀ·between.
        sums = csr_array((np.ones(n), (codes, np.arange(n)))) @ centred
        between = sums / np.sqrt(n * np.bincount(codes))[:, None]
        if white is None:  # take axes at right angles in the input, as the penalties need
            rows = next(batches(codes, _SAMPLE, rng))
            self.s = _euclidean_scale(centred[rows], codes[rows])
            total = centred.T @ centred / n
            variances, axes = sorted_eigh((1 + LEAST_VARIANCE) * total - between.T @ between)
            self._variances = np.maximum(variances, 0) + 1e-15 * max(variances[0], 1 / self.s)
            self._T = axes / np.sqrt(self._variances)
        else:
            between = between @ white
            shares, axes = sorted_eigh(between.T @ between)  # of the variance along each axis
            # A starts at the log-odds of "same class" among Gaussian classes, but nowhere at 0, a
            # saddle. T takes half of that, so that noise moves L less where A is small.
            self._start = np.sqrt(shares / (1 + LEAST_VARIANCE) + 0.01) / 2
            self._T = white @ axes * np.sqrt(self._start / (1 + LEAST_VARIANCE - shares))
        del centred
        self.T = self._T
        self._X: NDArray[Any] = np.empty((n, self._T.shape[1]), np.float32)
        map_blocks(lambda at: np.copyto(self._X[at], (X[at] - X[0] - mean) @ self._T), n, _BLOCK)

    def start(self, lam: float) -> NDArray[Any]:
        """Set λ, and return the map to start from: with a penalty, the Euclidean one."""
        if not self._is_penalised:
            return np.diag(np.sqrt(self._start)).astype(np.float32)[: self._rank]
        d, tau = len(self._T), self._tau
        variances = self._variances + (tau + lam / d / self.s) / 2
        ratios = np.sqrt(self._variances / variances)
        start = (self.s * variances).astype(np.float32)
        self.T, self._ratios = self._T * ratios, ratios.astype(np.float32)
        self._penalty: tuple[Any, float, Any] = (tau / variances).astype(np.float32), lam, start
        return np.diag(np.sqrt(start))

    def next_loss(self, L: Floats) -> tuple[float, Floats]:
        rows = next(self._batches)
        if not self._is_penalised:
            return batch_loss(L, self._X[rows], self._codes[rows])
        J, gradient = batch_loss(L, self._X[rows] * self._ratios, self._codes[rows])
        value, slope = triangular_penalty(L, *self._penalty)
        return J + value, np.triu(gradient + slope)


def triangular_penalty(L: Floats, trace: Floats, lam: float, s: Floats) -> tuple[float, Floats]:
    """Return the penalties of ``penalty.py`` at A = LᵀL, and their gradient in L.

    Every A has a triangular factor L, and then det A is the product of the squares on L's diagonal.
    So a step needs no determinant and no inverse. ``trace`` and ``s`` are the diagonals of τI and
    sI, in the solver's rescaled axes.
    """
    d, diagonal = len(L), L.diagonal()
    gradient = 2 * L * (trace + lam / d / s)
    value = float(np.vdot(gradient, L)) / 2
    if lam:
        value -= lam / d * float(np.sum(np.log(diagonal**2 / s) + 1))
        gradient[np.diag_indices(d)] -= 2 * lam / d / diagonal
    return value, gradient


def _euclidean_scale(X: Floats, codes: Indices) -> float:
    """Return the s that minimises J(sI) on these rows, measuring their distances only once."""
    distances = squared_distances(np.eye(X.shape[1]), X, X)
    p0, weights = ideal(codes, X.dtype)

    def slope(log_s: float) -> float:
        scores = -np.exp(log_s) * distances
        np.fill_diagonal(scores, -np.inf)
        return float(np.vdot(weights * (p0 - softmax(scores)[0]), distances))

    return scale_of_no_slope(slope, X)
