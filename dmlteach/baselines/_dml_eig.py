"""Distance metric learning with eigenvalue optimisation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar

from dmlteach._support.validation import Floats, Indices, check_number
from dmlteach.baselines._base import Iterate, PairLearner, descend, survives_rounding, whitener
from dmlteach.baselines._pairs import laplacian_product, scatter, squared_distances
from dmlteach.constraints import neighbor_pairs
from dmlteach.neighbors import neighborhoods

_STEPS = 15  # of L-BFGS, after each Frank-Wolfe step


class DMLEig(PairLearner):
    """Distance metric learning with eigenvalue optimisation (Ying and Li, JMLR 13, 2012).

    With d the squared distance under M, it solves::

        maximise    the least d_il over the dissimilar pairs,  over PSD M
        subject to  Σ_ij d_ij + δ·tr M ≤ 1, summed over the similar pairs.

    Both kinds of pair join a row to its nearest neighbours, unless they are given to `fit`.
    Whitening turns the constraint into tr S = 1, and log-sum-exp smooths the minimum. The best
    direction for a Frank-Wolfe step is then the gradient's leading eigenvector, whose eigenvalue
    also bounds the maximum.

    Departures from the paper: the smoothing falls as the gap does; each step has a line search,
    and is followed by a few L-BFGS steps on the factor built so far (as in Laue's hybrid method,
    ICML 2012), without which the gap falls too slowly to stop on; and dissimilar pairs of equal
    rows are left out, since they would make the minimum 0 for every M.

    Parameters
    ----------
    ridge : float, default=1e-3
        δ as a multiple of the mean eigenvalue of the similar pairs' scatter matrix; at least
        1e-12, since whitening needs it. With many features for the rows, try 0.1 or 1.
    n_neighbors : int, default=5
        Pairs of each kind for each row.
    n_components : int, optional
        Shorten the map to this many rows: see `dmlteach.baselines`.
    max_iter : int, default=500
        The most Frank-Wolfe steps. Each raises the rank of M by at most one.
    tol : float, default=1e-2
        The relative duality gap at which to stop.
    random_state : int, RandomState or None, default=0
        Unused, since the solver draws nothing at random.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components or d, d)
        The map L, with M = LᵀL.
    similar_pairs_, dissimilar_pairs_ : ndarray of shape (n_pairs, 2)
        The rows (i, j), and the rows (i, l).
    trace_penalty_ : float
        The number δ.
    upper_bound_ : float
        No metric's least distance exceeds this. Since the problem is a maximisation, it is this
        bound that certifies the fit, and ``lower_bound_`` is ``objective_`` itself.
    objective_, lower_bound_, dual_gap_, n_iter_, converged_, history_
        How the fit ended: see `dmlteach.baselines`.
    """

    def __init__(
        self,
        ridge: float = 1e-3,
        *,
        n_neighbors: int = 5,
        n_components: int | None = None,
        max_iter: int = 500,
        tol: float = 1e-2,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.ridge = ridge
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, X: Floats, told: Indices | list[Indices]) -> Floats:
        check_number("ridge", self.ridge, above=1e-12, or_equal=True)
        if not isinstance(told, list):
            told = [neighbor_pairs(kind) for kind in neighborhoods(X, told, self.n_neighbors)]
        similar, dissimilar = told
        dissimilar = dissimilar[squared_distances(X, dissimilar) > 0]
        self.similar_pairs_, self.dissimilar_pairs_ = similar, dissimilar

        sound = survives_rounding(X, dissimilar)
        X = X - X.mean(axis=0)
        spread = squared_distances(X, similar).sum() or squared_distances(X, dissimilar).sum()
        self.trace_penalty_ = self.ridge * float(spread) / X.shape[1]
        if len(dissimilar) == 0:
            self._follow(iter([Iterate(X, objective=0.0, lower_bound=0.0, gap=0.0)]))
            return self._keep_euclidean(
                "each dissimilar pair joins copies of one row, which no metric can push apart. "
                "Drop the repeated rows, or give it more pairs (from labels, by n_neighbors)."
            )
        W = whitener(scatter(X, similar) + self.trace_penalty_ * np.eye(X.shape[1]))
        return self._follow(_solve(X @ W, dissimilar), sound) @ W.T

    def _follow(self, solver: Iterator[Iterate], sound: bool = True) -> Floats:
        """Report the solver's minimisation as the maximisation that the paper poses."""
        F = super()._follow(solver, sound)
        self.upper_bound_ = abs(self.lower_bound_)
        self.objective_ = self.lower_bound_ = abs(self.objective_)
        self.history_["objective"] = np.abs(self.history_["objective"])
        return F


def _solve(X: Floats, pairs: Indices) -> Iterator[Iterate]:
    """Maximise the least distance over S = FᵀF of trace 1, adding a row to F at each step.

    Like every solver, it reports a minimisation: that of minus the least distance.
    """
    _, v = _leading_eigenpair(scatter(X, pairs))
    F, bound = v[None], np.inf
    d = squared_distances(X @ F.T, pairs)
    softness = float(d.mean())
    best_F, best = F, 0.0
    while True:
        _, weights = _soft_minimum(d, softness)
        # No S of trace 1 has a weighted mean distance, let alone a least one, above this.
        largest, v = _leading_eigenpair(scatter(X, pairs, weights))
        bound = min(bound, largest)
        if d.min() > best:
            best_F, best = F, d.min()
        yield Iterate(best_F, -best, -bound, 1 - best / bound)
        if weights @ d - d.min() > largest - weights @ d:
            softness /= 2  # the smoothing is now the larger part of the gap
        share = _best_share(d, squared_distances(X @ v[:, None], pairs), softness)
        F = np.vstack([np.sqrt(1 - share) * F, np.sqrt(share) * v])
        F = np.asarray(np.linalg.qr(F, mode="r"))  # the same S, in at most d rows
        F = descend(partial(_loss, X=X, pairs=pairs, softness=softness), F, _STEPS)
        F /= np.linalg.norm(F)
        d = squared_distances(X @ F.T, pairs)


def _leading_eigenpair(G: Floats) -> tuple[float, Floats]:
    values, vectors = eigh(G, subset_by_index=[len(G) - 1] * 2)
    return values[0], vectors[:, 0]


def _soft_minimum(d: Floats, softness: float) -> tuple[float, Floats]:
    """Return −softness·log Σ exp(−d/softness) and its gradient: weights that sum to 1."""
    least = d.min()
    near = np.flatnonzero(d < least + 36 * softness)  # the rest weigh less than rounding
    terms = np.exp((least - d[near]) / softness)
    weights = np.zeros_like(d)
    weights[near] = terms / terms.sum()
    return least - softness * np.log(terms.sum()), weights


def _best_share(d: Floats, d_new: Floats, softness: float) -> float:
    """Frank-Wolfe's line search: how much of S to give to the new direction."""

    def loss(log_share: float) -> float:
        return -_soft_minimum(d + np.exp(log_share) * (d_new - d), softness)[0]

    return np.exp(minimize_scalar(loss, bounds=(-20, 0), options={"xatol": 0.1}).x)


def _loss(F: Floats, X: Floats, pairs: Indices, softness: float) -> tuple[float, Floats]:
    """Return minus the soft minimum under FᵀF/‖F‖², in units of softness, and its gradient."""
    mapped, trace = X @ F.T, np.vdot(F, F)
    d = squared_distances(mapped, pairs) / (trace * softness)
    value, weights = _soft_minimum(d, 1.0)
    gradient = laplacian_product(mapped, pairs, weights).T @ X / softness - (weights @ d) * F
    return -value, -2 * gradient / trace
