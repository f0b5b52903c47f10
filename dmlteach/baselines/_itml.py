"""Information-theoretic metric learning."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dmlteach._fast import twinned
from dmlteach._support.memory import require_memory
from dmlteach._support.validation import Floats, Indices, check_count, check_number
from dmlteach.baselines._base import Iterate, PairLearner, random_stream, survives_rounding
from dmlteach.baselines._pairs import scatter, squared_distances
from dmlteach.constraints import random_pairs

_PAIRS_FOR_BOUNDS = 20_000
_PAIRS_A_ROW = 50  # the most of each kind that the default draws


class ITML(PairLearner):
    """Information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon, ICML 2007).

    With d_c the squared distance under M within a pair c, drawn or given to `fit`, it solves::

        minimise    tr M − log det M + γ Σ_c (r_c − log r_c)  over M and r
        subject to  d_c ≤ u·r_c for similar pairs,  d_c ≥ ℓ·r_c for dissimilar pairs.

    The first two terms keep M near the identity, and the last keeps each slack r_c near 1. The
    solver projects onto one constraint at a time, by a rank-one update that leaves M positive
    definite, so it needs no eigenvalues.

    Departures from the paper: each pass takes the pairs in a new random order; u and ℓ are the 5th
    and 95th percentiles over 20,000 random pairs, not over all; pairs of equal rows are left out.

    Parameters
    ----------
    gamma : float, default=1.0
        The price γ of slack. The passes needed grow with it.
    n_pairs : int or None, default=None
        Pairs to draw of each kind, before repeats are dropped. None draws 20·(number of classes)²,
        but at most 50 for each row.
    n_components : int, optional
        Shorten the map to this many rows: see `dmlteach.baselines`.
    max_iter : int, default=1000
        The most passes over the pairs.
    tol : float, default=1e-3
        The relative duality gap at which to stop.
    random_state : int, RandomState or None, default=0
        Seeds the choice of pairs and their order.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components or d, d)
        The map L, with M = LᵀL.
    similar_pairs_, dissimilar_pairs_ : ndarray of shape (n_pairs, 2)
        The two rows of each pair.
    bounds_ : tuple of float
        The squared distances (u, ℓ).
    objective_, lower_bound_, dual_gap_, n_iter_, converged_, history_
        How the fit ended: see `dmlteach.baselines`.
    """

    def __init__(
        self,
        gamma: float = 1.0,
        *,
        n_pairs: int | None = None,
        n_components: int | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.gamma = gamma
        self.n_pairs = n_pairs
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def _learn(self, X: Floats, told: Indices | list[Indices]) -> Floats:
        check_number("gamma", self.gamma)
        check_count("n_pairs", self.n_pairs, or_none=True)
        random = random_stream(self.random_state)
        sample = random.randint(len(X), size=(_PAIRS_FOR_BOUNDS, 2)).astype(np.intp)
        d = squared_distances(X, sample)
        u, ell = np.percentile(d[d > 0], [5, 95]) if d.any() else (1.0, 1.0)
        self.bounds_ = (float(u), float(ell))

        if not isinstance(told, list):
            n_pairs = self.n_pairs or min(20 * (int(told.max()) + 1) ** 2, _PAIRS_A_ROW * len(X))
            require_memory(200 * n_pairs, f"ITML with {n_pairs:,} pairs", "Lower n_pairs.")
            told = random_pairs(told, n_pairs, random)
        similar, dissimilar = (pairs[squared_distances(X, pairs) > 0] for pairs in told)
        self.similar_pairs_, self.dissimilar_pairs_ = similar, dissimilar

        # A pair's constraint is scale·d_c ≤ sign(scale)·r_c, whichever its kind.
        scales = np.repeat([1 / u, -1 / ell], [len(similar), len(dissimilar)])
        pairs = np.concatenate([similar, dissimilar])
        solver = _solve(X - X.mean(axis=0), pairs, scales, float(self.gamma), random)
        L = self._follow(solver, survives_rounding(X, pairs))
        if np.array_equal(L, np.eye(len(L))):
            return self._keep_euclidean(
                "its pairs meet their bounds already, or join equal rows. Give it other pairs."
                if self.converged_
                else "rounding spoilt its first pass."
            )
        return L


def _solve(
    X: Floats, pairs: Indices, scales: Floats, gamma: float, random: np.random.RandomState
) -> Iterator[Iterate]:
    """Project onto each constraint in turn, keeping M⁻¹ = I + Σ λ_c·scale_c·vvᵀ. Yield M's map."""
    d, signs = X.shape[1], np.sign(scales)
    M, L, duals = np.eye(d), np.eye(d), np.zeros(len(pairs))
    constant = d + gamma * len(pairs)  # the objective at M = I and r = 1
    is_definite = True
    while is_definite:
        # A pair far beyond its bound asks for an eigenvalue that rounding can take below 0.
        with np.errstate(all="ignore"):
            project_pairs(X, pairs, scales, gamma, random.permutation(len(pairs)), M, duals)
            try:
                L = np.asarray(np.linalg.cholesky(np.asarray_chkfinite(M)).T, dtype=np.float64)
            except ValueError:  # as NumPy's LinAlgError is
                is_definite = False
        ratios = squared_distances(X @ L.T, pairs) * np.abs(scales)
        r = np.where(signs > 0, np.maximum(ratios, 1), np.minimum(ratios, 1))
        r = np.maximum(r, 1e-300)  # centring on a far mean can make two rows equal
        primal = np.sum(L**2) - d - 2 * np.log(L.diagonal()).sum()
        primal += gamma * np.sum(r - 1 - np.log(r))
        dual = -np.inf
        if is_definite and np.all(signs * duals < gamma):  # which rounding can also spoil
            dual = np.linalg.slogdet(np.eye(d) + scatter(X, pairs, duals * scales))[1]
            dual += gamma * np.log1p(-signs * duals / gamma).sum()
        gap = (primal - dual) / max(primal, 1e-9 * constant)
        yield Iterate(L, constant + primal, constant + dual, gap)


@twinned
def project_pairs(
    X: Floats,
    pairs: Indices,
    scales: Floats,
    gamma: float,
    order: Indices,
    M: Floats,
    duals: Floats,
) -> None:
    """Make the Bregman projections of the pairs in ``order``. It changes M and λ in place."""
    for c in order:
        v = X[pairs[c, 0]] - X[pairs[c, 1]]
        Mv = M @ v
        sign, ratio = np.sign(scales[c]), v @ Mv * abs(scales[c])
        # The change of λ_c that makes ratio = r_c, where 1/r_c = 1 − sign·λ_c/γ.
        change = sign * (1 - sign * duals[c] / gamma - 1 / ratio) * gamma / (gamma + 1)
        change = max(change, -duals[c])
        duals[c] += change
        M -= change * scales[c] / (1 + change * sign * ratio) * np.outer(Mv, Mv)  # Sherman-Morrison
