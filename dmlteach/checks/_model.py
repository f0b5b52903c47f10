"""Any cvxpy model as a problem to check: its verified optimum, and the verdict on an answer.

An optimum need not be unique, so the verdict rests on feasibility and the objective alone.
"""

import copy
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import cvxpy as cp
import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks import _duals
from dmlteach.checks._allowances import Gauge, Scales
from dmlteach.checks._calling import as_answer
from dmlteach.checks._formulas import (
    dense,
    evaluator,
    projected,
    refuse_large_matrices,
    refuse_what_cannot_be_judged,
    with_domains,
)
from dmlteach.checks._oracle import NO_BOUND, Finding, findings
from dmlteach.checks._problem import Problem
from dmlteach.checks._report import Result

_STRUCTURES = ("symmetric", "diag", "sparsity")  # the attributes that are no part of a domain
_DECLARED = "what its variable is declared to be"
_Miss = tuple[str, Floats, Floats]  # what is broken, by how much, and what is allowed
_Duals = list[tuple[Any, Floats]]  # each with its constraint
_CLAIMS = (cp.INFEASIBLE, cp.UNBOUNDED)
_LINPROG_CLAIMS = {2: cp.INFEASIBLE, 3: cp.UNBOUNDED}  # by SciPy's status


class ModelProblem(Problem):
    def __init__(self, name: str, model: Callable[..., Any], inputs: dict[str, Any]) -> None:
        self.name, self._model, self._given = name, model, copy.deepcopy(inputs)

    def _inputs(self) -> dict[str, Any]:
        return self._given

    def _with(self, name: str, inputs: dict[str, Any]) -> Self:
        return type(self)(name, self._model, inputs)

    def _with_zero_duals(self, primal: Any) -> Any:
        if len(self._asked) == len(self._variables):
            return primal
        values = iter(primal if isinstance(primal, tuple) else [primal])
        return tuple(
            next(values, None) if isinstance(part, cp.Variable) else np.zeros(_duals.shape(part))
            for part in self._asked
        )

    def _verify(self, tol: float) -> None:
        problem, least = self._build(), np.inf
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            for found in findings(problem):
                self._status = found.status
                if found.status == cp.OPTIMAL:
                    least = min(least, tol * self._take_as_reference(found, tol))
                    if least <= tol / 10:
                        return
                elif least == np.inf:
                    return
        self._require_certainty(least, tol, "Scale the inputs, so that the numbers are near 1")

    def _build(self) -> Any:
        match self._model(**copy.deepcopy(self._given)):
            case cp.Problem() as problem, cp.Variable() as variable:
                self._asked, self._is_single = [variable], True
            case cp.Problem() as problem, [cp.Variable(), *_] as asked:
                self._asked, self._is_single = list(asked), False
            case _:
                raise TypeError(
                    "The model must return (problem, variable) or (problem, [variables]): a "
                    "cvxpy.Problem, and the cvxpy.Variable whose value the solver returns."
                )
        refuse_what_cannot_be_judged(problem)
        self._problem, self._constraints = problem, with_domains(problem)
        refuse_large_matrices(self._constraints)
        with_duals = [c for c in problem.constraints if isinstance(c, _duals.KINDS)]
        if not {*map(id, self._asked)} <= {*map(id, problem.variables() + with_duals)}:
            raise ValueError(
                "The model returns something that is not a variable of its problem, nor one of its "
                "constraints: an inequality, an equality, or a second-order or semidefinite cone."
            )
        self._variables = [part for part in self._asked if isinstance(part, cp.Variable)]
        self._sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self._objective = evaluator(problem.objective.expr, is_answer=True)
        self._parameters = [(p, copy.deepcopy(p.value)) for p in problem.parameters()]
        return problem

    def _take_as_reference(self, found: Finding, tol: float) -> float:
        """Fix the allowances at the variables' values. Return the largest share that those use."""
        variables, inputs = self._problem.variables(), self._given.values()
        arrays = [x for x in inputs if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
        fallback = min([1.0, *(np.abs(np.asarray(x)).max(initial=0) or 1 for x in arrays)])
        self._scales = scales = Scales(self._problem, self._constraints, found, fallback)
        scales.move_to(scales.best)
        self._optimum = float(self._objective())
        limits = scales.of_objective(tol, self._problem.objective.expr)
        self._allowed, self._reach, noise = map(float, limits)
        self._gauges = [scales.gauge(constraint, tol) for constraint in self._constraints]
        self._leeway = dict(
            zip(map(id, variables), scales.split(scales.of_entries(tol)), strict=True)
        )
        expected = [dense(variable.value) for variable in self._variables]
        self._expected = expected[0] if self._is_single else tuple(expected)
        own = Result(self)
        self._measure(variables, scales.split(scales.best), own, tol)
        error = found.error + max(abs(found.value - self._optimum) - noise, 0)
        # Rounding may stretch an allowance, but not so far that a wrong answer would pass.
        is_blurred = noise > tol * self._reach or any(
            np.any((g.allowed > 20 * tol * g.reach) & (g.reach > 0)) for g in self._gauges
        )
        share = max(error / self._allowed, own._excess())
        return 1 / tol if is_blurred or np.isnan(share) else share

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        for parameter, value in self._parameters:  # the model may use one problem for all inputs
            parameter.save_value(value)
        is_solvable = self._status == cp.OPTIMAL
        result.expected = copy.deepcopy(self._expected) if is_solvable else self._status
        result.optimum = self._optimum if is_solvable else None
        if result.error is not None:
            return
        is_result = type(returned).__name__ == "OptimizeResult"
        # `minimize`, which counts its evaluations, means other things by these numbers.
        if is_result and not returned.get("success") and "nfev" not in returned:
            returned = _LINPROG_CLAIMS.get(returned.get("status"), returned)
        if isinstance(returned, str) and returned in _CLAIMS or not is_solvable:
            claim = returned if isinstance(returned, str) else None
            result.answer = claim if claim in _CLAIMS else None
            truth = "has an optimum" if is_solvable else f"is {self._status}"
            answer = f"says {claim!r}" if claim else "does not say so"
            fault = f"the problem {truth}, but the solver {answer}"
            result._record("objective", 0.0 if claim == self._status else np.inf, tol, fault)
            return
        if (values := self._as_arrays(returned, result)) is None:
            return
        pairs = list(zip(self._asked, values, strict=True))
        primal = [x for part, x in pairs if isinstance(part, cp.Variable)]
        result.answer = primal[0] if self._is_single else tuple(primal)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            self._measure(self._variables, primal, result, tol)
            if duals := [(part, x) for part, x in pairs if not isinstance(part, cp.Variable)]:
                self._judge_duals(duals, primal, result, tol)

    def _as_arrays(self, returned: Any, result: Result) -> list[Floats] | None:
        parts, n = [returned] if self._is_single else returned, len(self._asked)
        if not (isinstance(parts, tuple | list) and len(parts) == n):
            result.faults.append(f"the answer is not a tuple of {n} values, as the model asks")
            return None
        values: list[Any] = []
        for k, (asked, part) in enumerate(zip(self._asked, parts, strict=True)):
            shape = asked.shape if isinstance(asked, cp.Variable) else _duals.shape(asked)
            if isinstance(asked, cp.SOC) and isinstance(part, tuple | list) and len(part) == 2:
                part = np.concatenate(part, axis=None)  # as cvxpy gives it
            values.append(
                as_answer("the answer" if self._is_single else f"answer[{k}]", part, shape, result)
            )
        return None if any(value is None for value in values) else values

    def _measure(
        self, variables: list[Any], values: list[Floats], result: Result, tol: float
    ) -> None:
        share, fault = 0.0, ""
        for misses in self._misses(variables, values, tol):
            share, fault = max([(share, fault), *(_worst(*miss) for miss in misses)])
            if share > 1:  # the later stages may have no value at such a point
                break
        result._record("infeasibility", tol * share, tol, fault)
        if share <= 1:
            rise = self._sign * (float(self._objective()) - self._optimum)
            allowed = self._seen_from(values, tol)[1]
            if share <= 1e-10 and rise < -allowed:
                raise RuntimeError(
                    f"A feasible answer to {self.name!r} beats cvxpy's by {-rise:.3g}, so no "
                    "solver can be judged on it. Scale the inputs, so that the numbers are near 1."
                )
            how = "worse than the optimum" if rise > 0 else "better than is feasible"
            fault = f"the objective is {how} by {abs(rise):.3g} (allowed: {allowed:.3g})"
            fault = fault if np.isfinite(rise) else f"the objective is {self._sign * rise}"
            result._record("objective", tol * abs(rise) / allowed, tol, fault)

    def _seen_from(self, answer: list[Floats], tol: float) -> tuple[Scales, float]:
        """Return the scales for this answer, and the objective's allowance."""
        if (scales := self._scales.seen_from(answer)) is self._scales:
            return scales, self._allowed
        scales.move_to(scales.best)
        allowed = float(scales.of_objective(tol, self._problem.objective.expr)[0])
        return scales, min(max(allowed, 10 * scales.error), self._allowed)

    def _misses(
        self, variables: list[Any], values: list[Floats], tol: float
    ) -> Iterator[list[_Miss]]:
        """Load the answer, and yield what it misses in stages: structure, linear, nonlinear."""
        misses = []
        for variable, x in zip(variables, values, strict=True):
            shaped = projected(variable, x, _STRUCTURES)
            if variable.attributes["PSD"] or variable.attributes["NSD"]:
                shaped = (shaped + shaped.T) / 2
            variable.save_value(shaped)
            misses.append((_DECLARED, np.abs(shaped - x), self._leeway[id(variable)]))
        yield misses
        moved = 0.0
        if len(variables) < len(self._scales.variables):
            moved = self._complete([dense(variable.value) for variable in variables])
            unit = np.array(max(self._leeway[id(variable)].max() for variable in variables))
            yield [("the constraints, for any value of the rest,", moved * unit, unit)]
        # A linear formula's allowance depends on the answer too, and is quick to find.
        linear = [k for k, gauge in enumerate(self._gauges) if gauge.is_linear]
        yield [self._miss(k, self._scales.gauge(self._constraints[k], tol)) for k in linear]
        if not moved:
            # The rest is taken at the nearest point that has the attributes, so that breaking
            # those gains nothing.
            for variable in variables:
                variable.save_value(projected(variable, dense(variable.value)))
        yield [self._miss(k, gauge) for k, gauge in enumerate(self._gauges) if not gauge.is_linear]

    def _miss(self, k: int, gauge: Gauge) -> _Miss:
        return self._name_of(k), gauge.violation(), gauge.allowed

    def _name_of(self, k: int) -> str:
        if k < len(self._problem.constraints):
            return f"constraints[{k}]"
        is_attribute = any(isinstance(arg, cp.Variable) for arg in self._constraints[k].args)
        is_attribute |= isinstance(self._constraints[k], cp.PSD)
        return f"a domain, or {_DECLARED}," if is_attribute else "a domain"

    def _complete(self, values: list[Floats]) -> float:
        """Give the best values to the variables that the solver does not return, such as slacks.

        Return how far the answer had to be moved before there were any, as a share of its leeway.
        """
        problem, pairs = self._problem, list(zip(self._variables, values, strict=True))
        fixed = {id(v): cp.Constant(projected(v, x)) for v, x in pairs}
        rest = [c for c in (c.tree_copy(fixed) for c in problem.constraints) if c.variables()]
        if self._solves(problem.objective.tree_copy(fixed), rest, self._allowed):
            for variable, value in pairs:
                variable.save_value(value)
            return 0.0
        gaps = [(cp.abs(v - x), self._leeway[id(v)]) for v, x in pairs]
        distance, unit = cp.Variable(nonneg=True), max(leeway.max() for _, leeway in gaps)
        near = [gap <= distance * (leeway / unit) for gap, leeway in gaps]
        if self._solves(cp.Minimize(distance), problem.constraints + near, np.inf):
            least = max(float(dense(distance.value)) / unit, 1e-9)
        else:  # only an answer that is wildly far from cvxpy's is then known to be wrong
            self._scales.move_to(self._scales.best)
            least = max(float(np.max(dense(gap.value) / leeway)) for gap, leeway in gaps)
            least = least if least > 1e8 else 1.0
        near = [gap <= (1.1 * least + 1e-3) * leeway for gap, leeway in gaps]
        if least > 1 or self._solves(problem.objective, problem.constraints + near, self._allowed):
            return least
        raise RuntimeError(
            f"cvxpy cannot complete an answer to {self.name!r}, so there is no verdict. Let the "
            "solver return all the variables."
        )

    def _solves(self, objective: Any, constraints: list[Any], allowed: float) -> bool:
        try:
            for found in findings(cp.Problem(objective, constraints)):
                enough = max(allowed, abs(found.value - self._optimum), 1e-11) / 10
                if found.status != cp.OPTIMAL or found.error <= enough:
                    return found.status == cp.OPTIMAL
        except (ValueError, cp.DCPError):  # the answer lies outside a domain, and gives NaN
            pass
        return False

    def _judge_duals(self, duals: _Duals, primal: list[Floats], result: Result, tol: float) -> None:
        miss = functools.partial(self._miss_of_duals, *self._seen_from(primal, tol), tol)
        share, fault = miss(duals)
        if share > 1:
            fault = self._flipped_sign(duals, miss) or fault
        result._record("dual", tol * share, tol, fault)

    def _flipped_sign(self, duals: _Duals, miss: Callable[[_Duals], Any]) -> str | None:
        """Return the fault, if negating one dual or all of them makes them right."""
        everywhere = list(range(len(duals)))
        singly = [[k] for k in everywhere] if len(duals) > 1 else []
        for places in [*singly, everywhere]:
            if miss([(c, -x if k in places else x) for k, (c, x) in enumerate(duals)])[0] <= 1:
                names = " and ".join(self._name_of(self._place(duals[k][0])) for k in places)
                return f"the dual of {names} has a flipped sign: see cvxpy's convention"
        return None

    def _place(self, constraint: Any) -> int:
        return [*map(id, self._constraints)].index(id(constraint))

    def _miss_of_duals(
        self, scales: Scales, of_objective: float, tol: float, duals: _Duals
    ) -> tuple[float, str]:
        scales.move_to(scales.best)
        cost, misses = self._sign * self._problem.objective.expr, []
        # A distant bound lengthens every reach, but not the box in which the gap is sought.
        in_box = scales.over_box(evaluator(self._problem.objective.expr))
        allowed = 2 * max(of_objective, tol * min(self._reach, in_box))
        box_share = scales.box.max() / scales.lengths.max()
        for constraint, dual in duals:
            inside, term = _duals.in_cone(constraint, dual)
            cost, reach = cost + term, self._gauges[self._place(constraint)].reach
            reach = reach if np.shape(reach) == dual.shape else np.array(np.max(reach))
            limit = allowed / np.where(reach > 0, box_share * reach, 1)
            if isinstance(constraint, _duals.SIGNED):  # a multiplier prices the row's slack too
                slack = np.abs(evaluator(constraint.expr)())
                limit = np.minimum(limit, allowed / np.where(slack < NO_BOUND / 10, slack, 0))
            name = f"the cone of the dual of {self._name_of(self._place(constraint))}"
            misses.append(_worst(name, np.abs(dual - inside), limit))
        if max(misses)[0] > 1:
            return max(misses)
        given = {id(constraint) for constraint, _ in duals}
        others = [c for c in self._problem.constraints if id(c) not in given]
        least = _duals.least_of_lagrangian(cost, others, scales, allowed / 10)
        gap = self._sign * self._optimum - least
        return gap / allowed, f"the duals leave a gap of {gap:.3g} (allowed: {allowed:.3g})"


def _worst(what: str, violation: Floats, allowed: Floats) -> tuple[float, str]:
    """Return the largest share of an allowance that some entry uses, and that entry's fault."""
    violation, allowed = np.broadcast_arrays(violation, allowed)
    shares = np.where(
        violation == 0, 0, np.nan_to_num(violation / allowed, nan=np.inf, posinf=np.inf)
    )
    if not shares.size or (share := float(shares.max())) <= 1:
        return float(shares.max(initial=0)), ""
    at = tuple(map(int, np.unravel_index(shares.argmax(), shares.shape)))
    entry = f" in entry {list(at)}" if shares.size > 1 else ""
    return share, f"it breaks {what} by {violation[at]:.3g}{entry} (allowed: {allowed[at]:.3g})"


@functools.cache
def check_eyesight() -> None:
    """See a plainly infeasible answer fail for each kind of constraint, under this cvxpy."""
    kinds: dict[str, Callable[[Any], Any]] = {
        "an inequality": lambda x: x[0] >= 1,
        "a convex inequality": lambda x: cp.norm1(x - 1) <= 1,
        "an equality": lambda x: x[0] == 1,
        "a second-order cone": lambda x: cp.SOC(x[0], x[1:] + 1),
        "a semidefinite cone": lambda x: cp.diag(x - 1) >> 0,
        "an exponential cone": lambda x: cp.ExpCone(x[1], x[1] + 1, x[0]),
        "a domain": lambda x: cp.inv_pos(x[0] - 1) <= 1,
    }
    for kind, constrain in kinds.items():
        x = cp.Variable(2)
        model = cp.Problem(cp.Minimize(cp.sum_squares(x)), [constrain(x)]), x
        problem = ModelProblem(kind, functools.partial(tuple, model), {})
        problem._verify(1e-4)
        problem._judge(np.zeros(2), result := Result(problem), 1e-4)
        if "infeasibility" not in result._exceeded():
            raise RuntimeError(
                f"With cvxpy {cp.__version__} the check cannot see that an answer breaks {kind}, "
                "so it gives no verdict. Upgrade dmlteach, or install an earlier cvxpy."
            )
