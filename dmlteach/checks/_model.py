"""Any cvxpy model as a problem to check: its verified optimum, and the verdict on an answer.

An optimum need not be unique, so the verdict rests on feasibility and the objective alone.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import cvxpy as cp
import numpy as np
from cvxpy.constraints.cones import Cone
from scipy.sparse import issparse

from dmlteach._support.validation import Floats
from dmlteach.checks._calling import as_answer
from dmlteach.checks._oracle import SETTINGS, solutions
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Result, flatten

_SPAN = 100  # the objective's scale stays within this factor of how much the objective varies


class ModelProblem(Problem):
    _by_name = True

    def __init__(self, name: str, model: Callable[..., Any], inputs: dict[str, Any]) -> None:
        self.name, self._model, self._given = name, model, copy.deepcopy(inputs)

    def _inputs(self) -> dict[str, Any]:
        return self._given

    def _with(self, name: str, inputs: dict[str, Any]) -> Self:
        return type(self)(name, self._model, inputs)

    def _verify(self, tol: float) -> None:
        problem, least, weight = self._build(), np.inf, 1.0
        for setting in SETTINGS:
            weighted = cp.Problem(weight * problem.objective, problem.constraints)
            for error in solutions(weighted, [setting]):
                self._take_as_reference(float(weighted.solution.opt_val) / weight, error / weight)
                # cvxpy's own answer goes through the same verdict as the solver's will.
                self._judge(self._expected, own := Result(self), tol)
                least = min(least, max(error / weight / self._scale, tol * own._excess()))
                if least <= tol / 10:
                    return
                weight = 1 / self._scale  # since Clarabel's tolerances are partly absolute
            if weighted.status in (cp.INFEASIBLE, cp.UNBOUNDED) and least == np.inf:
                raise ValueError(
                    f"cvxpy finds the model {weighted.status} on {self.name!r}, so it has no "
                    "optimum to compare with. Look at its constraints, and at those inputs."
                )
        self._require_certainty(least, tol, "Scale the inputs, so that the numbers are near 1")

    def _build(self) -> Any:
        match self._model(**copy.deepcopy(self._given)):
            case cp.Problem() as problem, cp.Variable() as variable:
                self._variables, self._is_single = [variable], True
            case cp.Problem() as problem, [cp.Variable(), *_] as variables:
                self._variables, self._is_single = list(variables), False
            case _:
                raise TypeError(
                    "The model must return (problem, variable) or (problem, [variables]): a "
                    "cvxpy.Problem, and the cvxpy.Variable whose value the solver returns."
                )
        if not problem.is_dcp():
            culprit = next(p for p in [problem.objective, *problem.constraints] if not p.is_dcp())
            raise ValueError(
                f"The model breaks cvxpy's DCP rules, in `{str(culprit)[:200]}`, so cvxpy cannot "
                "give its optimum. If it is convex, build it from atoms that show so."
            )
        if problem.is_mixed_integer() or any(v.is_complex() for v in problem.variables()):
            raise ValueError("The model's variables must be real numbers, not integer or complex.")
        if not _ids(self._variables) <= _ids(problem.variables()):
            raise ValueError("The model returns something that is not a variable of its problem.")
        # A formula may have a value outside its domain, as 1/x has for inv_pos.
        parts = [problem.objective.expr, *(arg for c in problem.constraints for arg in c.args)]
        domain = [c for part in parts for c in part.domain]
        self._problem, self._constraints = problem, [*problem.constraints, *domain]
        return problem

    def _take_as_reference(self, optimum: float, error: float) -> None:
        """Keep the variables' values, and move them about to learn the scale of each formula."""
        best = [_dense(variable.value) for variable in self._problem.variables()]
        expected = tuple(_dense(variable.value) for variable in self._variables)
        self._optimum, self._expected = optimum, expected[0] if self._is_single else expected
        self._length, self._sizes = _largest(best), np.zeros(len(self._constraints))

        def change(factor: float, shift: float = 0) -> float:
            random = np.random.RandomState(0)
            for variable, x in zip(self._problem.variables(), best, strict=True):
                variable.save_value(factor * x + shift * random.uniform(0.5, 1, x.shape))
            with np.errstate(all="ignore"):
                sizes = [_largest(map(_value, c.args)) for c in self._constraints]
                self._sizes = np.maximum(self._sizes, sizes)
                return _largest([_value(self._problem.objective) - optimum])

        changes = [c for c in (change(0), change(2)) if c > 1e3 * error + 1e-13 * abs(optimum)]
        if not changes:  # the optimum is as good as 0, so only the inputs suggest a length
            arrays = [x for x in self._given.values() if isinstance(x, np.ndarray)]
            lengths = [_largest([x]) or 1 for x in arrays if x.dtype.kind == "f"]
            self._length = max(self._length, min([1.0, *lengths]))
        shifted = change(1, self._length)
        variation = min(changes, default=shifted if shifted > 1e-13 * abs(optimum) else 1.0)
        self._scale = float(np.clip(abs(optimum), variation / _SPAN, variation * _SPAN))

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        result.expected, result.optimum = copy.deepcopy(self._expected), self._optimum
        parts, n = [returned] if self._is_single else returned, len(self._variables)
        if result.error is None and not (isinstance(parts, tuple | list) and len(parts) == n):
            result.faults.append(f"the answer is not a tuple of {n} values, one for each variable")
            return
        names = ["the answer"] if self._is_single else [f"answer[{k}]" for k in range(n)]
        triples = zip(names, parts or [None], self._variables, strict=False)
        values: Any = [as_answer(name, part, v.shape, result) for name, part, v in triples]
        if any(value is None for value in values):
            return
        result.answer = values[0] if self._is_single else tuple(values)
        with np.errstate(all="ignore"):
            self._measure(values, result, tol)

    def _measure(self, values: list[Floats], result: Result, tol: float) -> None:
        # Attributes such as nonneg and PSD have a projection, so breaking them gains nothing.
        nearest = [_projected(v, x) for v, x in zip(self._variables, values, strict=True)]
        moved = _largest([flatten(tuple(nearest)) - flatten(tuple(values))]) / self._length
        violations = {"what its variable is declared to be": moved}
        if len(self._variables) < len(self._problem.variables()):
            violations["the constraints, for any value of the rest"] = self._complete(nearest)
        else:
            for variable, value in zip(self._variables, nearest, strict=True):
                variable.save_value(value)
        if np.isfinite(list(violations.values())).all():
            for k, (c, size) in enumerate(zip(self._constraints, self._sizes, strict=True)):
                name = f"constraints[{k}]" if k < len(self._problem.constraints) else "a domain"
                violations[name] = max(_violation(c, size or 1), violations.get(name, 0))
            rise = (_value(self._problem.objective) - self._optimum) / self._scale
            is_worse = (rise > 0) == isinstance(self._problem.objective, cp.Minimize)
        worst = max(violations, key=violations.__getitem__)
        result._require("infeasibility", violations[worst], tol, f"it breaks {worst} by {{}}")
        if result.measures["infeasibility"] <= tol:
            how = "worse than the optimum" if is_worse else "better than is feasible"
            fault = (
                f"the objective is {how} by {{}}" if np.isfinite(rise) else "the objective is {}"
            )
            result._require("objective", abs(rise), tol, fault)

    def _complete(self, values: list[Floats]) -> float:
        """Give the best values to the variables that the solver does not return, such as slacks.

        Return how far the answer had to be moved before there were any.
        """
        problem, pairs = self._problem, list(zip(self._variables, values, strict=True))
        objective, fixed = (
            problem.objective / self._scale,
            {id(v): cp.Constant(x) for v, x in pairs},
        )
        rest = [c.tree_copy(fixed) for c in problem.constraints]
        if _solved(objective.tree_copy(fixed), [c for c in rest if c.variables()]):
            for variable, value in pairs:
                variable.save_value(value)
            return 0.0
        distance = _distance(self._variables, values) / self._length
        if not _solved(cp.Minimize(distance), problem.constraints):
            return np.inf
        least = float(distance.value)
        near = [*problem.constraints, distance <= 1.1 * least + 1e-8]
        return least if _solved(objective, near) else np.inf


def _projected(variable: Any, x: Floats) -> Floats:
    """Project x onto each of the variable's attributes in turn, since cvxpy cannot do two at once.

    A point that has them all stays where it is, and no other does.
    """
    for attribute, setting in variable.attributes.items():
        if attribute == "bounds" and setting is not None:
            lower, upper = (_dense(getattr(bound, "value", bound)) for bound in variable.bounds)
            x = np.clip(x, lower, upper)
        elif setting is not None and setting is not False:
            x = _dense(cp.Variable(variable.shape, **{attribute: setting}).project(x))
    return x


def _violation(constraint: Any, size: float) -> float:
    """Return how far the variables' values are from satisfying a constraint, as a share of size."""
    if isinstance(constraint, Cone) and not isinstance(constraint, cp.SOC | cp.PSD):
        # cvxpy's residuals of these cones are squared, missing, or only good to an absolute error.
        return _distance_to_cone(constraint, [_value(arg) / size for arg in constraint.args])
    # Only its magnitude is used: the sign of a residual differs between versions of cvxpy.
    largest = np.max(np.abs(_value(constraint, "residual")), initial=0)
    return float(np.nan_to_num(largest, nan=np.inf) / size)


def _distance_to_cone(cone: Any, point: list[Floats]) -> float:
    inside = [cp.Variable(arg.shape) for arg in cone.args]
    distance = _distance(inside, point)
    if not _solved(cp.Minimize(distance), [cone.copy(inside)]):
        return np.inf
    return float(distance.value)


def _distance(variables: list[Any], values: list[Floats]) -> Any:
    pairs = zip(variables, values, strict=True)
    return cp.max(cp.hstack([cp.max(cp.abs(v - x)) for v, x in pairs]))


def _solved(objective: Any, constraints: list[Any]) -> bool:
    try:
        return next(solutions(cp.Problem(objective, constraints)), None) is not None
    except (ValueError, cp.DCPError):  # the answer lies outside a domain, and gives NaN
        return False


def _value(formula: Any, attribute: str = "value") -> Any:
    try:
        return getattr(formula, attribute)
    except ValueError:  # such as the inverse of a singular matrix
        return np.nan


def _ids(variables: Iterable[Any]) -> set[int]:
    return set(map(id, variables))


def _dense(value: Any) -> Floats:
    return np.array(value.toarray() if issparse(value) else value, dtype=np.float64)


def _largest(values: Iterable[Any]) -> float:
    """Return the largest magnitude among the finite numbers of some arrays."""
    numbers = flatten(tuple(_dense(abs(value)) for value in values))
    return float(numbers.max(initial=0, where=np.isfinite(numbers)))
