"""How far an answer may miss: the objective, and each entry of each constraint, in its own units.

Each may miss by ``tol`` times its change over the length L, plus rounding. Unless the user gave L,
it may not miss by more than ``tol`` times its own size either, or than ``tol`` if that size is 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality, NonNeg

from dmlteach._support.validation import Floats
from dmlteach.checks import _cones
from dmlteach.checks._conic import NO_BOUND
from dmlteach.checks._formulas import ROWS, evaluator, is_linear
from dmlteach.checks._reference import Reference

PRECISION = 1e-8  # the oracle's precision, as a share of a quantity's change over L
ROUNDING = 1e-14  # some fifty units in the last place of each entry of x
_MOST_ROUNDING = 10  # no verdict if rounding exceeds this multiple of tol times the change over L
_FEWEST_ENTRIES = 10  # `_total_change` counts at least this many: a median of fewer is unreliable
_N_SAMPLED = 25  # the most changes of which `_total_change` takes the median
_N_DIRECTIONS = 4  # random steps, to measure a nonlinear constraint's change, and rounding
# The multiples of L to try in turn, since a step of L may leave the domain or show no change.
_MULTIPLES = (1, 1e-2, 1e-4, 1e2, 1e4)


class Limit(NamedTuple):
    """For each entry of a quantity, the miss that is allowed and the change over L."""

    allowed: Floats
    change: Floats


class ConstraintLimit(NamedTuple):
    """One constraint: by how much the variables' values break each entry, and its limit."""

    violation: Callable[[], Floats]
    allowed: Floats
    change: Floats


class Tolerances:
    """The tolerances of one problem. ``L`` is a number, or has one for each entry of x."""

    def __init__(self, reference: Reference, L: Any, tol: float, is_cautious: bool) -> None:
        self._unknowns, self._x = reference.model.unknowns, reference.x
        self.L, self._tol, self._is_cautious = L * np.ones(len(self._x)), tol, is_cautious
        # Draw steps of about ±1 in each entry. Their sizes differ, or x_i − x_j might not change.
        random, shape = np.random.RandomState(0), (_N_DIRECTIONS, len(self._x))
        signs = random.choice([-1.0, 1.0], shape)
        signs[0], signs[1] = 1, -1
        self._directions = signs * random.uniform(0.5, 1.5, shape)
        self._mirror = self._unknowns.mirror(self._x)
        self.is_lost_in_rounding = False
        """Whether rounding is so large that a wrong answer could pass."""
        self.objective, self.rounding = self._of_objective(reference)
        self.constraints = [
            self._of_constraint(constraint) for constraint in reference.model.constraints
        ]
        size = np.maximum(np.abs(self._x), 1)
        entries = self._allowed(self.L, size, ROUNDING * np.abs(self._x))
        variables = self._unknowns.variables
        self.entries = dict(zip(map(id, variables), self._unknowns.split(entries), strict=True))
        """For each variable, how far each entry may be from where it must be."""

    def _allowed(self, change: Any, size: Any, rounding: Any) -> Any:
        self.is_lost_in_rounding |= bool(
            np.any((rounding > _MOST_ROUNDING * self._tol * change) & (change > 0))
        )
        return self._tol * (np.minimum(change, size) if self._is_cautious else change) + rounding

    def _of_objective(self, reference: Reference) -> tuple[float, float]:
        """Return the objective's allowed miss, and the part of it that is for rounding."""
        formula = reference.model.problem.objective.expr
        value = evaluator(formula)
        rounding, size = float(self._rounding(value)), abs(reference.value)
        change = _first_measurable(
            lambda multiple: self._total_change(formula, value, multiple * self.L, rounding)
        )
        is_zero = size <= rounding + min(10 * reference.error, PRECISION * float(change))
        size = 1 if is_zero else size
        self.rule = "by its size" if self._is_cautious and size < change else "by its change over L"
        """Which of the two sets the objective's tolerance."""
        return float(self._allowed(change, size, rounding)), rounding

    def _of_rows(self, formula: Any) -> Limit:
        """Return the limit of each row a·x + b, from its change ‖a‖L and size Σ|a_j x_j| + |b|."""
        A, b = self._unknowns.coefficients(formula)
        change, terms = np.sqrt(A.power(2) @ self.L**2), abs(A) @ np.abs(self._x)
        b = np.minimum(np.abs(b), NO_BOUND)
        size = np.where(b <= PRECISION * change, np.maximum(terms, 1), terms + b)
        allowed = self._allowed(change, size, ROUNDING * terms)
        # Raise the allowed miss to the oracle's precision. Where b ≠ 0, raise it to no more than
        # tol · max(size, 1), so that the bound b is still checked.
        most = np.where(b > ROUNDING * change, self._tol * np.maximum(size, 1), np.inf)
        allowed = np.maximum(allowed, np.minimum(PRECISION * change, most))
        return Limit(*(part.reshape(formula.shape, order="F") for part in (allowed, change)))

    def _of_nonlinear_rows(self, constraint: Any) -> Limit:
        """Return the limit of each row of a nonlinear constraint. Its size is its larger side."""
        value = evaluator(constraint.expr)
        change = _first_measurable(lambda multiple: self._mean_change(value, multiple * self.L))
        sides = [np.abs(self._unknowns.at(self._x, evaluator(arg))) for arg in constraint.args]
        size = np.maximum(sides[0], sides[-1])
        is_zero = (size <= PRECISION * change) | (len(sides) == 1)
        for arg, side in zip(constraint.args, sides, strict=True):
            is_zero = is_zero | (arg.is_constant() & (side == 0))
        size = np.where(is_zero, np.maximum(size, 1), size)
        return Limit(self._allowed(change, size, self._rounding(value)), change)

    def _of_constraint(self, constraint: Any) -> ConstraintLimit:
        if isinstance(constraint, cp.SOC):
            t, X = constraint.args
            norms = cp.norm(X, 2, axis=constraint.axis) if X.ndim == 2 else cp.norm(cp.hstack([X]))
            constraint = norms <= t
        if isinstance(constraint, ROWS):
            value = evaluator(constraint.expr, is_answer=True)
            sign = {Inequality: 1, NonNeg: -1}.get(type(constraint))

            def violation() -> Floats:
                return np.maximum(sign * value(), 0) if sign else np.abs(value())

            if is_linear(constraint):
                return ConstraintLimit(violation, *self._of_rows(constraint.expr))
            return ConstraintLimit(violation, *self._of_nonlinear_rows(constraint))
        limits = [self._of_rows(arg) for arg in constraint.args]
        if isinstance(constraint, cp.PSD):
            allowed, change = (np.diag(part) for part in limits[0])
            return ConstraintLimit(*_cones.semidefinite(constraint.args[0], allowed), change)
        if isinstance(constraint, _cones.OF_THREE):
            each, (allowed, change) = [limit.allowed for limit in limits], np.max(limits, axis=0)
            return ConstraintLimit(
                lambda: _cones.share_to_enter(constraint, each) * allowed, allowed, change
            )
        allowed, change = (np.array(max(map(np.max, parts))) for parts in zip(*limits, strict=True))
        return ConstraintLimit(
            lambda: _cones.distance(constraint, float(allowed) / self._tol), allowed, change
        )

    def _changes(self, value: Callable[[], Floats], steps: Floats) -> Floats:
        """Return the change over each row of steps, or NaN where that leaves the domain."""
        there = self._unknowns.at(self._x, value)
        changes = np.abs([self._unknowns.at(self._x + step, value) - there for step in steps])
        return np.where(np.isfinite(changes), changes, np.nan)

    def _mean_change(self, value: Callable[[], Floats], L: Floats) -> Floats:
        """Return the root mean square of the change when every entry of x moves by about ±L."""
        changes = self._changes(value, (self._directions * L)[:, self._mirror])
        return np.sqrt(np.nanmean(changes**2, axis=0))

    def _total_change(
        self, formula: Any, value: Callable[[], Floats], L: Floats, rounding: float
    ) -> Any:
        """Return the median change when one entry of x moves by L, times the number that matter.

        The plain sum would be set by one entry that has a huge price.
        """
        used = {*map(id, formula.variables())}
        is_used = [np.full(v.shape, id(v) in used) for v in self._unknowns.variables]
        entries = np.unique(self._mirror[self._unknowns.join(is_used) > 0])
        changes, n_tried = list[float](), 0
        for entry in np.random.RandomState(0).permutation(entries):
            step, n_tried = np.where(self._mirror == entry, L, 0), n_tried + 1
            if (change := np.fmax(*self._changes(value, np.array([step, -step])))) > rounding:
                changes.append(change)
            if len(changes) == _N_SAMPLED:
                break
        n_entries = max(len(entries) * len(changes) / max(n_tried, 1), _FEWEST_ENTRIES)
        return n_entries * np.quantile(changes or [0.0], 0.5, method="lower")

    def _rounding(self, value: Callable[[], Floats]) -> Floats:
        """Estimate the rounding error, cancellation included, by changing the last digits of x."""
        steps = (ROUNDING * self._directions * np.abs(self._x))[:, self._mirror]
        noise = np.nan_to_num(self._changes(value, steps)).max(axis=0)
        size = np.nan_to_num(np.abs(self._unknowns.at(self._x, value)), posinf=0)
        return noise + ROUNDING / 10 * np.where(size < NO_BOUND, size, 0)


def _first_measurable(change_over: Callable[[float], Floats]) -> Floats:
    """Return the change over L, from the first multiple of L that shows one. A constant gets 1."""
    change = np.array(np.nan)
    for multiple in _MULTIPLES:
        change = np.where(change > 0, change, change_over(multiple) / multiple)
        if np.all(change > 0):
            break
    return np.where(change > 0, change, 1.0)
