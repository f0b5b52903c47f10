"""How far an answer may miss: the objective, and each entry of each constraint, in its own units.

Every allowance follows one rule. It is ``tol`` times the quantity's *own size* at the optimum, but
no more than ``tol`` times its *reach*: how much it changes over a distance that is typical of the
problem, which no shift or added constant alters. A quantity that is 0 has no size of its own, and
takes the smaller of its reach and 1. No allowance is under the oracle's precision.
"""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero
from scipy import sparse

from dmlteach._support.validation import Floats
from dmlteach.checks import _cones
from dmlteach.checks._formulas import curved_arguments, dense, evaluator
from dmlteach.checks._oracle import FAR, NO_BOUND, Finding

PRECISION = 1e-8  # the oracle's, as a share of the reach
ROUNDING = 1e-12  # as a share of the numbers that are added up
_ROWS = Inequality | NonNeg | Equality | Zero
_SPAN = 10  # a nonlinear formula's reach is a rough guess, so its size may be this much more


class Gauge(NamedTuple):
    """One constraint: by how much the variables' values break each entry, and what is allowed."""

    violation: Callable[[], Floats]
    allowed: Floats
    reach: Floats
    is_linear: bool


def allowance(tol: float, own: Any, reach: Any, near_reach: Any, is_zero: Any, noise: Any) -> Any:
    size = np.minimum(np.where(is_zero, np.maximum(own, np.minimum(near_reach, 1)), own), reach)
    return np.maximum(tol * size, PRECISION * near_reach + noise)


class Scales:
    """The lengths of a problem around its optimum, which its variables hold when this is made."""

    def __init__(
        self, problem: Any, constraints: list[Any], found: Finding, fallback: float
    ) -> None:
        variables = problem.variables()
        self.variables, self._linear = variables, dict[int, Any]()
        self.best = self.point()
        self._starts = np.cumsum([0, *(v.size for v in variables)])
        largest, length = np.abs(self.best).max(), min(found.lengths, default=0.0)
        if largest <= found.blur:  # the optimum is the origin
            largest = min(length or fallback, 1)
        self.error = found.error
        # A variable's length is its distance from the farthest plane that limits it.
        lengths = np.zeros(len(self.best))
        for constraint in filter(lambda c: isinstance(c, Inequality | NonNeg), constraints):
            if is_linear(constraint):
                values, J = self._linearised(constraint.expr)
                entries = J.tocoo()
                distances = np.abs(values[entries.row] / entries.data)
                is_real = (distances < FAR) & (np.abs(values[entries.row]) < NO_BOUND / 10)
                np.maximum.at(lengths, entries.col[is_real], distances[is_real])
        cones = (c for c in constraints if not isinstance(c, _ROWS | cp.SOC))
        tips = [(arg, False) for cone in cones for arg in cone.args if arg.is_affine()]
        radius = max(self._radius(curved_arguments(problem), found), self._radius(tips, found))
        radius = min(largest, radius)
        typical = max([*found.lengths, radius]) or min(largest, 1)
        is_clear = lengths > max(found.blur, 1e-4 * min(typical, largest))
        self.lengths = np.where(is_clear, lengths, typical)
        self.near = np.minimum(self.lengths, largest)
        self.lengths = np.minimum(self.lengths, max(largest, typical))
        self._steps = np.minimum(self.lengths, min(typical, max(largest, length)))
        self.box = self.near  # how far each entry may move from the optimum, when duals are judged

    def _radius(self, arguments: Iterable[tuple[Any, bool]], found: Finding) -> float:
        """Return the typical distance to a curved formula's own origin, such as a ball's centre."""
        radii = []
        for argument, is_square in arguments:
            values, J = self._linearised(argument)
            if is_square and np.allclose(values, J @ self.best, rtol=1e-9, atol=0):
                continue  # in xᵀPx + qᵀx, the size of x is only a shift
            slopes = abs(J).max(axis=1).toarray().ravel()
            distances = np.abs(values[slopes > 0]) / slopes[slopes > 0]
            if len(clear := distances[distances > max(found.blur, 1e-7 * np.abs(self.best).max())]):
                radii.append(float(np.median(clear)))
        return min(radii, default=0.0)

    def split(self, x: Floats) -> list[Floats]:
        parts = np.split(x, self._starts[1:-1])
        return [
            part.reshape(v.shape, order="F") for v, part in zip(self.variables, parts, strict=True)
        ]

    def point(self) -> Floats:
        return np.concatenate([dense(v.value).ravel("F") for v in self.variables])

    def move_to(self, x: Floats) -> None:
        for variable, part in zip(self.variables, self.split(x), strict=True):
            variable.save_value(part)

    def seen_from(self, answer: list[Floats]) -> Self:
        """Return the scales that suit an answer far smaller than cvxpy's optimum, one of many."""
        extent = max(1.0, *(np.abs(x).max(initial=0) for x in answer))
        if 10 * extent > self.near.max():
            return self
        other = copy.copy(self)
        other.near = other.box = np.minimum(self.near, extent)
        return other

    def over_box(self, value: Callable[[], Floats]) -> float:
        return float(self._change(value, self.box))

    def of_entries(self, tol: float) -> Floats:
        """Return how far each entry of the variables may be from where it must be."""
        x = np.abs(self.best)
        return allowance(tol, x, self.lengths, self.near, True, ROUNDING * x)

    def of_objective(self, tol: float, objective: Any) -> tuple[Any, ...]:
        """`of_formula`, in which a huge price on a few entries does not set the reach."""
        own, prices = abs(float(evaluator(objective)())), np.zeros(len(self.best))
        with suppress(ValueError, TypeError, NotImplementedError):  # there may be no gradient here
            prices = abs(self._linearised(objective)[1]).toarray()[0] * self._steps
        if not (np.isfinite(prices).all() and prices.any()):
            return self.of_formula(tol, objective, own)
        usual = 10 * float(np.quantile(prices[prices > 0], 0.25))
        limits = self.of_formula(tol, objective, own, usual / np.maximum(prices, usual))
        # Over the box each price must count for as much as the reach, or its dual would go unseen.
        usual = max(usual, float(limits[1]))
        self.box = self.near * usual / np.maximum(prices, usual)
        return limits

    def of_formula(
        self, tol: float, formula: Any, own: Any, damping: Floats | None = None
    ) -> tuple[Any, ...]:
        """Return a nonlinear formula's allowance, its reach, and its rounding error."""
        value = evaluator(formula)
        reach = self._change(value, self._steps)
        if damping is not None:
            reach = np.maximum(self._change(value, damping * self._steps), np.minimum(reach, own))
        for farther in (1e2, 1e4):  # it may be flat here, as a hinge is, or even constant
            if not reach.all():
                reach = np.where(reach > 0, reach, self._change(value, farther * self._steps))
        reach = np.where(reach > 0, reach, 1)
        noise = self._change(value, ROUNDING * np.abs(self.best)) + 1e-15 * own
        noise = noise + 1e-7 * np.abs(evaluator(formula, 1e-9)() - value())
        precision = PRECISION * np.minimum(reach, 1) + noise
        is_zero = own <= 10 * precision + np.minimum(min(2 * self.error, 1e-3), 1e-6 * reach)
        # A reach can be a vast overestimate, so it may not stretch the allowance far.
        capped = np.minimum(reach, 1)
        if np.any(is_zero & (reach > 1)):
            nearby = np.minimum(reach, self._change(value, np.minimum(self._steps, self.near)))
            capped = np.where(is_zero, np.clip(nearby, capped, 1e-2 / PRECISION), capped)
        return allowance(tol, own, _SPAN * reach, capped, is_zero, noise), reach, noise

    def gauge(self, constraint: Any, tol: float) -> Gauge:
        if isinstance(constraint, cp.PSD):
            return self._semidefinite(constraint.args[0], tol)
        if isinstance(constraint, _ROWS):
            value = evaluator(constraint.expr, is_answer=True)
            sign = {Inequality: 1, NonNeg: -1}.get(type(constraint))

            def violation() -> Floats:
                return np.maximum(sign * value(), 0) if sign else np.abs(value())

            if is_linear(constraint):
                return Gauge(violation, *self._of_rows(constraint.expr, tol), True)
            sides = [np.abs(evaluator(arg)()) for arg in constraint.args]
            own = np.broadcast_to(np.maximum(sides[0], sides[-1]), constraint.shape)
            allowed, reach, _ = self.of_formula(tol, constraint.expr, own)
            return Gauge(violation, allowed, reach, False)
        parts = [self._of_rows(arg, tol) for arg in constraint.args]
        if isinstance(constraint, _cones.OF_THREE):
            each, (allowed, reach) = [part[0] for part in parts], np.max(parts, axis=0)
            return Gauge(
                lambda: _cones.share_to_enter(constraint, each) * allowed, allowed, reach, True
            )
        allowed, reach = (np.array(max(np.max(part[k]) for part in parts)) for k in (0, 1))
        if not isinstance(constraint, cp.SOC):
            return Gauge(lambda: _cones.distance(constraint, allowed / tol), allowed, reach, True)
        t, X = constraint.args
        axis = constraint.axis if X.ndim == 2 else None
        allowed, reach = (np.maximum(parts[0][k], np.max(parts[1][k], axis)) for k in (0, 1))

        def excess() -> Floats:
            return np.maximum(np.linalg.norm(np.atleast_1d(X.value), axis=axis) - t.value, 0)

        return Gauge(excess, allowed, reach, True)

    def _semidefinite(self, M: Any, tol: float) -> Gauge:
        """Each direction is judged in the units of the diagonal entries that it lies along."""
        allowed, reach = (np.sqrt(np.diag(part)) for part in self._of_rows(M, tol))
        allowed = np.maximum(allowed, 1e-6 * allowed.max() + 1e-150)

        def violation() -> Floats:
            S = dense(M.value)
            values, vectors = np.linalg.eigh((S + S.T) / 2 / allowed / allowed[:, None])
            worst = allowed[np.abs(vectors[:, 0]).argmax()]
            return np.where(allowed == worst, max(-values[0], 0) * worst**2, 0)

        return Gauge(violation, allowed**2, reach**2, True)

    def _of_rows(self, formula: Any, tol: float) -> tuple[Floats, Floats]:
        """Return the allowance and reach of each entry a·x + b, whose size is Σ|a_j x_j| + |b|."""
        values, J = self._linearised(formula)
        b, J = np.abs(values - J @ self.best), abs(J)
        terms, reach, near = J @ np.abs(self.best), J @ self.lengths, J @ self.near
        b = np.minimum(np.nan_to_num(b), NO_BOUND)
        is_zero, noise = b <= 10 * PRECISION * near, ROUNDING * (terms + np.minimum(b, terms))
        terms = np.minimum(terms, J @ np.abs(self.point()))  # another optimum may be far smaller
        allowed = allowance(tol, terms + b, reach, near, is_zero, noise)
        # Beside huge entries, the oracle's precision must not swallow a bound of ordinary size.
        most = max(tol, 1e-4) * np.maximum(terms + b, 1)
        allowed = np.where(b > noise, np.minimum(allowed, most), allowed)
        return allowed.reshape(formula.shape, order="F"), reach.reshape(formula.shape, order="F")

    def _linearised(self, formula: Any) -> tuple[Floats, Any]:
        if id(formula) not in self._linear:
            J = sparse.csr_array((formula.size, len(self.best)))
            gradients = {} if formula.is_constant() or not formula.size else formula.grad
            for variable, start in zip(self.variables, self._starts, strict=False):
                if (gradient := gradients.get(variable)) is not None:
                    part = sparse.coo_array(
                        gradient if sparse.issparse(gradient) else np.atleast_2d(gradient)
                    )
                    J = J + sparse.csr_array((part.data, (part.col, start + part.row)), J.shape)
            # The formula is kept too, so that no other takes its id.
            self._linear[id(formula)] = dense(formula.value).ravel("F"), J, formula
        return self._linear[id(formula)][:2]

    def _change(self, value: Callable[[], Floats], steps: Floats) -> Floats:
        """Return the typical change of a formula over such steps, in a few fixed directions."""
        there, changes, random = value(), [], np.random.RandomState(0)
        for signs in (1, -1, *random.choice([-1, 1], (2, len(steps)))):
            parts = self.split(signs * steps * random.uniform(0.5, 1, len(steps)))
            parts = [_symmetric(*pair) for pair in zip(parts, self.split(steps), strict=True)]
            for share in (1, 1e-2, 1e-4):  # until it stays within the domain
                self.move_to(self.best + share * np.concatenate([p.ravel("F") for p in parts]))
                if np.isfinite(change := np.abs(value() - there) / share).all():
                    changes.append(change)
                    break
        self.move_to(self.best)
        return np.sqrt(np.mean(np.square(changes), axis=0)) if changes else np.zeros_like(there)


def is_linear(constraint: Any) -> bool:
    return all(arg.is_affine() and not arg.is_complex() for arg in constraint.args)


def _symmetric(step: Floats, sizes: Floats) -> Floats:
    """Keep a square matrix symmetric, in case it has to be, but a short step short."""
    if step.ndim != 2 or step.shape[0] != step.shape[1]:
        return step
    most = 10 * np.minimum(sizes, sizes.T)
    return np.clip((step + step.T) / 2, -most, most)
