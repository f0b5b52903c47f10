"""Sparse compositional metric learning, in its global form."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq, nnls

from dmlteach._fast import twinned
from dmlteach._support.memory import require_memory
from dmlteach._support.validation import Floats, Indices, check_count, check_number
from dmlteach.baselines._base import (
    CertifiedLearner,
    Iterate,
    or_scale,
    random_stream,
    survives_rounding,
)
from dmlteach.baselines._fisher import local_fisher_basis
from dmlteach.baselines._pairs import differences
from dmlteach.constraints import Triplets, neighbor_triplets
from dmlteach.neighbors import neighborhoods

_NEW_DIRECTIONS = 40  # that may enter in one step
_HESSIAN_ROWS = 5000  # the Hessian is estimated from at most this many triplets


class SCML(CertifiedLearner):
    """Sparse compositional metric learning, global form (Shi, Bellet and Sha, AAAI 2014).

    It fixes many unit vectors b, which are Fisher directions fitted around k-means centres. With d
    the squared distance under M = Σ_b w_b·bbᵀ, it solves the linear program::

        minimise  mean_ijl [1 + d_ij − d_il]₊ + β Σ_b w_b  over w ≥ 0,

    where j and l run over row i's nearest rows of its own class and of other classes.

    Departures from the paper: there are as many l as j, so the triplets are TPDML's; and in place
    of stochastic dual averaging, which cannot tell when it is done, the solver takes Newton steps
    on the few weights that are or should be positive, with the hinge's corner rounded ever less.
    The basis departs from the authors' too. Its regions hold the 10 and the 30 rows of each class
    that are nearest to a centre, where theirs hold 10 and 20 (50 and 20, above 50 features); the
    scatter within a region is shrunk towards the identity; and k-means starts once, not five times.

    Parameters
    ----------
    beta : float, default=1e-4
        The price β of weight, which suits features scaled to [0, 1]. A larger one keeps fewer
        directions. If it keeps none, ``fit`` warns and the metric stays Euclidean.
    n_neighbors : int, default=5
        Neighbours of each kind for each row.
    n_basis : int or None, default=None
        The most vectors in the basis. None allows 20 for each feature, up to 1000.
    n_components : int, optional
        Shorten the map to this many rows: see `dmlteach.baselines`.
    max_iter : int, default=500
        The most Newton steps.
    tol : float, default=1e-3
        The relative duality gap at which to stop.
    random_state : int, RandomState or None, default=0
        Seeds k-means.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components or d, d)
        The map L, with M = LᵀL.
    basis_ : ndarray of shape (n_basis, d)
        The unit vectors b, as rows.
    weights_ : ndarray of shape (n_basis,)
        Their weights w. Most are 0, unless the basis outnumbers the d(d + 1)/2 entries of M:
        then many w may give the best M, and this need not be the sparsest.
    triplets_ : ndarray of shape (T, 3)
        The rows (i, j, l).
    objective_, lower_bound_, dual_gap_, n_iter_, converged_, history_
        How the fit ended: see `dmlteach.baselines`.
    """

    def __init__(
        self,
        beta: float = 1e-4,
        *,
        n_neighbors: int = 5,
        n_basis: int | None = None,
        n_components: int | None = None,
        max_iter: int = 500,
        tol: float = 1e-3,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.beta = beta
        self.n_neighbors = n_neighbors
        self.n_basis = n_basis
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, X: Floats, codes: Indices) -> Floats:
        check_number("beta", self.beta)
        check_count("n_basis", self.n_basis, or_none=True)
        n_basis = self.n_basis or min(20 * X.shape[1], 1000)
        k = min(self.n_neighbors, len(X))
        numbers_a_row = 2 * n_basis + 12 * k**2  # its coordinates, and its triplets' slopes
        require_memory(
            8 * len(X) * numbers_a_row, f"SCML on {len(X):,} rows", "Lower n_basis or n_neighbors."
        )
        triplets = neighbor_triplets(*neighborhoods(X, codes, k))
        self.triplets_ = np.column_stack(triplets.rows())

        sound = survives_rounding(X, triplets.pairs)
        X = X - X.mean(axis=0)
        B = local_fisher_basis(X, codes, n_basis, random_stream(self.random_state))
        w = self._follow(_solve(X @ B.T, triplets, self.beta), sound)
        self.basis_, self.weights_ = B, w
        if not w.any():
            return self._keep_euclidean(
                f"at beta={self.beta:.1e} it found no direction worth its price. "
                f"Lower beta{or_scale(X)}."
            )
        return np.sqrt(w[w > 0, None]) * B[w > 0]


def _solve(P: Floats, triplets: Triplets, beta: float) -> Iterator[Iterate]:
    """Take Newton steps on the rounded hinge. P holds the rows' coordinates along the basis."""
    pairs, near, far = triplets.pairs, triplets.near.astype(np.intp), triplets.far.astype(np.intp)
    T, width, bound, damping = len(near), 2 / 3, 0.0, 1e-3
    w, violations = np.zeros(P.shape[1]), np.ones(T)
    best_w, best = w, np.inf
    sizes = weighted_squares(P, pairs, np.full(len(pairs), 1 / len(pairs))) ** 2
    for iteration in count():
        slopes = np.clip(violations / width, 0, 1)
        on_pairs = np.bincount(far, slopes, len(pairs)) - np.bincount(near, slopes, len(pairs))
        gains = weighted_squares(P, pairs, on_pairs / T)
        # Slopes in [0, 1] under which no direction gains more than β bound the minimum.
        new_bound = slopes.mean() * beta / max(gains.max(), beta)
        hinges = np.maximum(violations, 0)
        objective, bound = hinges.mean() + beta * w.sum(), max(bound, new_bound)
        if objective < best * (1 - 1e-14):  # or rounding alone could displace w = 0
            best_w, best = w, objective
        if iteration > 0 or gains.max() <= beta:  # the start counts only if it is the answer
            yield Iterate(best_w, best, bound, 1 - bound / best)
        if hinges @ (1 - slopes) / T > 0.5 * (objective - new_bound):
            width /= 3  # the rounding is now the larger part of the gap
            continue

        # The step may change the positive weights, and those that gain most beyond their price.
        wanted = np.argsort(-np.where(w > 0, np.inf, gains), kind="stable")
        free = wanted[: np.count_nonzero(w) + _NEW_DIRECTIONS]
        free = free[(w[free] > 0) | (gains[free] > beta)]
        Q = np.ascontiguousarray(P[:, free])
        # Only the triplets in the rounded corner have curvature.
        curved = np.flatnonzero((violations > 0) & (violations < width))
        sample = curved[:: 1 + len(curved) // _HESSIAN_ROWS]
        (i, j), l = pairs[near[sample]].T, pairs[far[sample], 1]
        Z = (Q[i] - Q[l]) ** 2 - (Q[i] - Q[j]) ** 2
        H = Z.T @ Z * (len(curved) / max(len(sample), 1) / (T * width))
        H[np.diag_indices_from(H)] += damping * (sizes[free] + H.diagonal())
        step = _newton_point(H, beta - gains[free], w[free]) - w[free]

        d = weighted_distances(Q, pairs, step)
        change = d[near] - d[far]
        length = _line_search(violations, change, beta * step.sum(), width)
        # Trust the quadratic model more after a long step, and less after a short one.
        damping = np.clip(damping * (0.2 if length > 0.7 else 4 if length < 0.3 else 1), 1e-12, 1e3)
        w = w.copy()
        w[free] = np.maximum(w[free] + length * step, 0)
        violations = violations + length * change


def _newton_point(H: Floats, gradient: Floats, w: Floats) -> Floats:
    """Minimise the quadratic model around w over nonnegative weights, as least squares."""
    scale = np.sqrt(H.diagonal())
    root = np.linalg.cholesky(H / np.outer(scale, scale))
    target = root.T @ (w * scale) - solve_triangular(root, gradient / scale, lower=True)
    return nnls(root.T, target, maxiter=100 * len(w))[0] / scale


def _line_search(violations: Floats, change: Floats, price: float, width: float) -> float:
    """Return the length in [0, 1] at which the rounded objective stops falling."""
    matter = np.flatnonzero((violations > 0) | (violations + change > 0))
    start, rate = violations[matter] / width, change[matter] / width

    def slope(length: float) -> float:
        return float(np.clip(start + length * rate, 0, 1) @ rate) * width / len(change) + price

    if slope(1) <= 0:
        return 1.0
    return brentq(slope, 0, 1, rtol=1e-2, disp=False) if slope(0) < 0 else 0.0


@twinned
def weighted_squares(P: Floats, pairs: Indices, weights: Floats) -> Floats:
    """Sum each column's squared differences over the pairs, with a weight for each pair."""
    return weights @ differences(P, pairs) ** 2


@twinned
def weighted_distances(P: Floats, pairs: Indices, w: Floats) -> Floats:
    """Sum each pair's squared differences over the columns, with a weight for each column."""
    return differences(P, pairs) ** 2 @ w
