"""One of TPDML's weight problems: cvxpy's verified answer, and the verdict on any other."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dmlteach import tpdml
from dmlteach._support.oracle import solve_with_clarabel
from dmlteach._support.validation import Floats, as_rows, check_number
from dmlteach.checks._calling import as_answer
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Result

_MAX_ROWS, _MAX_ENTRIES = 100_000, 2_000_000  # beyond these Clarabel takes minutes
# For a diagnosis, an answer fits a minimiser within this share of its length, so that a slow solver
# gets one too. Any two mistakes are at least five times as far apart on some problem.
FIT = 0.02
_TIGHT = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}


class Reference(NamedTuple):
    w: Floats
    objective: float
    scale: float
    """The length against which errors in w are measured."""
    uncertainty: float
    """The duality gap, as a share of P or of the squared scale, whichever is smaller."""
    alpha: Floats


class TPDMLProblem(Problem):
    """A problem for `check_tpdml_solver`: minimise ½‖w‖² + C Σ [1 − z·w]₊ over w ≥ 0.

    cvxpy solves it when it is first needed, and the answer is kept with the problem. The limit
    is 100,000 triplets and two million entries.

    Parameters
    ----------
    name : str
        What the report calls it.
    Z : array of shape (T, m)
        A row z for each triplet, as from `dmlteach.tpdml.triplet_matrix`.
    C : float
        The price of a violated margin.
    note : str
        What the problem tests. The report shows it with a failure.
    stress : bool
        Whether a solver that is right but simple may fail it.
    """

    def __init__(
        self, name: str, Z: ArrayLike, C: float, *, note: str = "", stress: bool = False
    ) -> None:
        check_number("C", C)
        self.name, self.note, self.stress = name, note, bool(stress)
        self._Z, self._C = as_rows("Z", Z).copy(), float(C)
        if len(self._Z) > _MAX_ROWS or self._Z.size > _MAX_ENTRIES:
            raise ValueError(
                f"Z of shape {self._Z.shape} is too large for cvxpy: the limit is {_MAX_ROWS:,} "
                f"rows and {_MAX_ENTRIES:,} entries. Check on a sample of its rows."
            )

    @property
    def Z(self) -> Floats:
        """A fresh copy of the triplet matrix."""
        return self._Z.copy()

    @property
    def C(self) -> float:
        """The price of a violated margin."""
        return self._C

    def _inputs(self) -> dict[str, Any]:
        return {"Z": self._Z, "C": self._C}

    def _size(self) -> str:
        return f"{len(self._Z)} x {self._Z.shape[1]}, C = {self._C:g}"

    def _verify(self, tol: float) -> None:
        advice = "Scale the features to [0, 1], or lower C"
        self._require_certainty(self._reference.uncertainty, tol, advice)

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        result.expected, result.optimum = self._reference.w.copy(), self._reference.objective
        w, alpha = _unpack(returned)
        result.answer = as_answer("w", w, result.expected.shape, result)
        if result.answer is None:
            return
        _judge_weights(result, result.answer, tol)
        if alpha is not None:
            w_is_right = result.passed
            result.alpha = as_answer("alpha", alpha, (len(self._Z),), result)
            if result.alpha is not None:
                result.duals = (result.alpha,)
                result.expected_duals = (self._reference.alpha.copy(),)
                _judge_certificate(result, np.maximum(result.answer, 0), result.alpha, tol)
            if w_is_right and not result.passed:
                result.faults.append("w itself is right: return it alone, and alpha is not judged")

    def _misfit(self, answer: Any, duals: tuple[Floats, ...], tol: float) -> float:
        if duals:
            self._judge((answer, *duals), result := Result(self), tol)
            return result._excess()
        return float(np.linalg.norm(answer - self._reference.w)) / self._reference.scale / FIT

    def _minimizer(self) -> Floats:
        return self._reference.w

    @functools.cached_property
    def _reference(self) -> Reference:
        """The best candidate by its duality gap, which we compute ourselves."""
        best = Reference(np.zeros(0), np.nan, np.nan, np.inf, np.zeros(0))
        for w, alpha in _candidates(self._Z, self._C):
            found = _certify(self._Z, self._C, np.maximum(w, 0), np.clip(alpha, 0, self._C))
            best = min(best, found, key=lambda reference: reference.uncertainty)
            if best.uncertainty <= 1e-8:
                break
        return best


def _candidates(Z: Floats, C: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield pairs (w, α) that may be optimal."""
    # Try α = C for every row first. That is exact when C is so small that P is nearly constant,
    # which is where cvxpy's w is inaccurate.
    yield C * Z.sum(axis=0), np.full(len(Z), C)
    size = np.sqrt(np.mean(Z**2)) or 1.0
    for unit, options in ((1.0, _TIGHT), (size, _TIGHT), (1.0, {}), (size, {})):
        with suppress(RuntimeError):
            # Z / s with C s² is the same problem in other units.
            w, alpha = _solve(Z / unit, C * unit**2, options)
            yield w / unit, alpha / unit**2


def _solve(Z: Floats, C: float, options: dict[str, float]) -> tuple[Floats, Floats]:
    from dmlteach.checks.tpdml.model import tpdml as model  # which imports cvxpy

    problem, w = model(Z, C)
    solve_with_clarabel(problem, "", **options)
    return np.asarray(w.value), np.asarray(problem.constraints[0].dual_value)


def _certify(Z: Floats, C: float, w: Floats, alpha: Floats) -> Reference:
    """Return a candidate (w, α) as a Reference, with its scale and its relative duality gap."""
    objective = tpdml.primal(Z, C, w)
    # w* may be 0, so the scale is at least the length that the longest row alone would give w.
    longest = float(np.linalg.norm(Z, axis=1).max())
    scale = max(float(np.linalg.norm(w)), min(C * longest, 1 / longest) if longest else C**0.5)
    uncertainty = tpdml.duality_gap(Z, C, w, alpha) / min(objective, scale**2)
    return Reference(np.where(w > 1e-5 * scale, w, 0.0), objective, scale, uncertainty, alpha)


def _unpack(returned: Any) -> tuple[Any, Any]:
    if hasattr(returned, "w"):
        return returned.w, getattr(returned, "alpha", None)
    if isinstance(returned, tuple | list) and len(returned) == 2 and not np.isscalar(returned[0]):
        return returned[0], returned[1]
    return returned, None


def _judge_weights(result: Result, w: Floats, tol: float) -> None:
    problem = result.problem
    best, optimum, scale, *_ = problem._reference
    result._require("infeasibility", max(0, -w.min()), tol * scale, "w has an entry of -{}")
    # We score the nearest feasible point, so that breaking w ≥ 0 cannot buy a lower P.
    w = np.maximum(w, 0)
    excess = (tpdml.primal(problem._Z, problem.C, w) - optimum) / optimum
    result._require("objective", excess, tol, "P is too high by {} of P*")
    # ‖w − w*‖² ≤ 2(P − P*), so the test above implies this one while P* ≤ 12.5 scale², as in all
    # the default problems. Where P is nearly constant, only this one can tell w* from 0.
    distance = float(np.linalg.norm(w - best)) / scale
    result._require("distance", distance, 5 * tol**0.5, "w is at a relative distance {} from w*")


def _judge_certificate(result: Result, w: Floats, alpha: Floats, tol: float) -> None:
    Z, C = result.problem._Z, result.problem.C
    # Let α leave [0, C] by √tol · C, since a solver's absolute error is a large share of a small C.
    # That is harmless, because the gap is computed from the clipped α.
    outside = max(0, -alpha.min(), alpha.max() - C) / C
    result._require("alpha_infeasibility", outside, tol**0.5, "alpha leaves [0, C] by {} of C")
    gap = tpdml.duality_gap(Z, C, w, np.clip(alpha, 0, C)) / tpdml.primal(Z, C, w)
    # P and D may each be tol from the optimum.
    result._require("gap", gap, 2 * tol, "the relative duality gap is {}")
