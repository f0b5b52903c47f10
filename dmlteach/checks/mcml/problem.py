"""One of MCML's problems: cvxpy's verified answer, and the verdict on any other.

The minimiser need not be unique, so we judge J, not A.
"""

import functools
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist
from sklearn.preprocessing import StandardScaler

from dmlteach import mcml
from dmlteach._support.validation import Floats, Indices, as_rows, encode_labels
from dmlteach.checks._calling import as_answer
from dmlteach.checks._oracle import findings
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Result
from dmlteach.mcml._pairs import all_pairs
from dmlteach.mcml._whitening import whitening
from dmlteach.mcml.objective import evaluate
from dmlteach.metric import factor_psd

# cvxpy's model has a coefficient for each pair of rows and each entry of A.
_MAX_ROWS, _MAX_ENTRIES = 300, 3000
# For a diagnosis, an answer fits a minimiser within this share of its norm. Any two mistakes are at
# least three times as far apart on some problem.
FIT = 0.03


class Reference(NamedTuple):
    A: Floats
    objective: float
    uncertainty: float
    """The square of the optimality measure, since J's error is of second order in it."""


class MCMLProblem(Problem):
    """A problem for `check_mcml_solver`: minimise MCML's criterion J over PSD matrices A.

    cvxpy solves it when it is first needed, and the answer is kept with the problem. That takes
    seconds for 150 rows; the limit is 300 rows and 3000 values.

    Parameters
    ----------
    name : str
        What the report calls it.
    X : array of shape (n, d)
        The rows. Their classes should overlap a little, or J has no minimiser.
    y : array of shape (n,)
        Their labels.
    note : str
        What the problem tests. The report shows it with a failure.
    stress : bool
        Whether a solver that is right but simple may fail it.
    """

    def __init__(
        self, name: str, X: ArrayLike, y: ArrayLike, *, note: str = "", stress: bool = False
    ) -> None:
        self.name, self.note, self.stress = name, note, bool(stress)
        self._X, self._y = as_rows("X", X).copy(), np.array(y)
        n, d = self._X.shape
        classes, self._codes = encode_labels(y, n)
        if not 1 < len(classes) < n or not np.ptp(self._X, axis=0).any():
            raise ValueError(
                "An MCML problem needs rows that differ, two classes, and two rows in some class."
            )
        if n > _MAX_ROWS or n * d > _MAX_ENTRIES:
            raise ValueError(
                f"{n} rows of {d} features are too many for cvxpy: the limit is {_MAX_ROWS} rows "
                f"and {_MAX_ENTRIES} values. Check on a sample of them."
            )

    @property
    def X(self) -> Floats:
        """A fresh copy of the rows."""
        return self._X.copy()

    @property
    def y(self) -> NDArray[Any]:
        """A fresh copy of the labels."""
        return self._y.copy()

    def _inputs(self) -> dict[str, Any]:
        return {"X": self._X, "y": self._y}

    def _size(self) -> str:
        return f"{len(self._X)} x {self._X.shape[1]}, {self._codes.max() + 1} classes"

    def _verify(self, tol: float) -> None:
        advice = "Use fewer features, or classes that overlap more"
        self._require_certainty(self._reference.uncertainty, tol, advice)

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        result.expected, result.optimum = self._reference.A.copy(), self._reference.objective
        # If a class has one row, accept an error that says "class": the paper's p₀ is then 0/0.
        if np.bincount(self._codes).min() == 1 and re.search(r"(?<!<)\bclass", str(result.error)):
            result.faults.clear()
        result.answer = as_answer("A", returned, result.expected.shape, result)
        if result.answer is not None:
            _judge_matrix(result, result.answer, tol)

    def _misfit(self, answer: Any, duals: tuple[Floats, ...], tol: float) -> float:
        best = self._reference.A
        return float(np.linalg.norm(answer - best) / np.linalg.norm(best)) / FIT

    def _criterion(self, A: Floats) -> tuple[float, Floats]:
        """Return J and its gradient by the plain formulas, however large the problem is."""
        X = self._X - self._X.mean(axis=0)
        return evaluate.plain(A, X, X, all_pairs(self._codes, len(X)))[:2]

    @functools.cached_property
    def _reference(self) -> Reference:
        """cvxpy's best answer by the optimality measure, which we compute ourselves."""
        same = same_class(self._codes)
        p0 = same / np.maximum(same.sum(axis=1, keepdims=True), 1)
        best = Reference(np.zeros(0), np.nan, np.inf)
        for A in minimizers(self._X, p0, p0.sum(axis=1)):
            J, G = self._criterion(A)
            found = Reference(A, J, mcml.optimality(A, G, self._X) ** 2)
            best = min(best, found, key=lambda reference: reference.uncertainty)
            if best.uncertainty <= 1e-8:
                break
        return best


def same_class(codes: Indices) -> Floats:
    """Return the matrix that has a 1 for each pair of different rows of one class."""
    return (codes[:, None] == codes) - np.eye(len(codes))


def minimizers(
    X: Floats, pull: Floats, push: Floats, *, sees_itself: bool = False
) -> Iterator[Floats]:
    """Yield cvxpy's minimiser of Σ pull_ij d_ij + Σ push_i log Σ_j exp(−d_ij), from several solves.

    MCML has pull = p₀ and push = 1. Other values give the criteria of the usual mistakes.
    """
    import cvxpy as cp

    from dmlteach.checks.mcml.model import criterion

    W = whitening(X)
    white = (X - X.mean(axis=0)) @ W
    B = cp.Variable((W.shape[1],) * 2, PSD=True)
    seen = ~np.eye(len(X), dtype=bool) | sees_itself
    # Add the term x_iᵀ A x_i of d_ij, which `criterion` omits. It cancels only where a row's pull
    # sums to its push, and a mistake may break that.
    own = (pull.sum(axis=1) - push) @ cp.sum(cp.multiply(white @ B, white), axis=1)
    problem = cp.Problem(cp.Minimize(criterion(B, white @ B, white, seen, pull, push) + own))
    for _ in (found for found in islice(findings(problem), 6) if found.status == cp.OPTIMAL):
        values, vectors = np.linalg.eigh(np.asarray(B.value))
        L = W @ vectors * np.sqrt(np.where(values > 1e-8, values, 0))
        yield L @ L.T


def _judge_matrix(result: Result, A: Floats, tol: float) -> None:
    problem = result.problem
    X, reference = problem._X, problem._reference
    # In standardised coordinates, so that a feature of small spread cannot hide a fault.
    spread = StandardScaler().fit(X).scale_
    units = np.outer(spread, spread)
    size = max(1, np.linalg.norm(reference.A * units, 2))
    asymmetry = np.abs((A - A.T) * units).max() / size
    result._require("asymmetry", asymmetry, tol, "A is not symmetric: relative asymmetry {}")
    lowest = np.linalg.eigvalsh((A + A.T) / 2 * units)[0] / size
    result._require("infeasibility", max(0, -lowest), tol, "A is not PSD: relative eigenvalue -{}")

    # We score the nearest feasible matrix, so that leaving the PSD cone cannot buy a lower J.
    L = factor_psd(A * units) / spread
    J, G = problem._criterion(L.T @ L)
    result._require("objective", J - reference.objective, tol, "J is too high by {}")

    # A step that changes no distance by more than r meets a curvature of at most r²/4, so a slope
    # above r √(tol/2) proves, without cvxpy, that J can fall by more than tol.
    reach = max(pdist(rows, "sqeuclidean").max() for rows in (X @ whitening(X), X @ L.T))
    limit = reach * (tol / 2) ** 0.5 + 2 * tol
    slope = mcml.optimality(L.T @ L, G, X)
    result._require("optimality", slope, limit, "the optimality measure is {}")
