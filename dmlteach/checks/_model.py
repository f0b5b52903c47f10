"""Any cvxpy model as a problem to check: find the reference, set the tolerances, and judge."""

import copy
import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import cvxpy as cp
import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks import _duals, _verdict
from dmlteach.checks._calling import as_answer
from dmlteach.checks._formulas import dense, is_set
from dmlteach.checks._lengths import Length, length_of_another_optimum
from dmlteach.checks._oracle import findings
from dmlteach.checks._problem import Problem
from dmlteach.checks._reference import Model, Reference, references
from dmlteach.checks._report import GIVEN, Result, parts
from dmlteach.checks._tolerances import Tolerances

_CLAIMS = (cp.INFEASIBLE, cp.UNBOUNDED)
_LINPROG_CLAIMS = {2: cp.INFEASIBLE, 3: cp.UNBOUNDED}  # by SciPy's status


class ModelProblem(Problem):
    _reference: Reference | str

    def __init__(
        self, name: str, model: Callable[..., Any], inputs: dict[str, Any], scale: Any = None
    ) -> None:
        self.name, self._function, self._scale = name, model, scale
        self._given = copy.deepcopy(inputs)

    def _inputs(self) -> dict[str, Any]:
        return self._given

    def _with(self, name: str, inputs: dict[str, Any]) -> Self:
        return type(self)(name, self._function, inputs, self._scale)

    @functools.cached_property
    def _model(self) -> Model:
        inputs = {name: _as_matrix(value) for name, value in copy.deepcopy(self._given).items()}
        return Model(self._function(**inputs))

    def _verify(self, tol: float) -> None:
        """Take the first optimum that passes its own check with a tenth of each tolerance."""
        model, uncertainty = self._model, np.inf
        given = None if self._scale is None else _for_each_entry(self._scale, model)
        with _quietly():
            for found in references(model):
                self._reference = found
                if isinstance(found, str):
                    if uncertainty == np.inf:  # no try has found an optimum
                        return
                    continue
                self._length = found.lengths[0] if given is None else Length(self._scale, GIVEN)
                L = self._length.value if given is None else given
                self._tolerances = Tolerances(found, L, tol, is_cautious=given is None)
                uncertainty = min(uncertainty, tol * _share_used(found, self._tolerances))
                if uncertainty <= tol / 10:
                    return
        advice = "Rescale the inputs, so that the numbers are near 1; give a larger scale"
        self._require_certainty(uncertainty, tol, advice)

    def _judge(self, returned: Any, result: Result, tol: float) -> None:
        reference = self._reference
        if isinstance(reference, str):
            result.expected = reference
        else:
            result.expected, result.optimum = self._packed(reference.primal), reference.value
            result.expected_duals = copy.deepcopy(tuple(reference.duals))
            result.scale, result._scale_source = self._length
        if result.error is not None:
            return
        returned = _claim_of_scipy(returned)
        if isinstance(returned, str) and returned in _CLAIMS:
            result.answer = returned
        else:  # if the problem has no optimum, discard any faults in the answer's form
            self._read(returned, Result(self) if isinstance(reference, str) else result, result)
        if isinstance(reference, str) or isinstance(result.answer, str):
            claim = returned if isinstance(returned, str) else None
            truth = f"is {reference}" if isinstance(reference, str) else "has an optimum"
            answer = f"says {claim!r}" if claim else "does not say so"
            is_right = isinstance(reference, str) and claim == reference
            fault = f"the problem {truth}, but the solver {answer}"
            result._record("objective", 0.0 if is_right else np.inf, tol, fault)
        elif result.answer is not None:
            self._judge_numbers(reference, result, tol)

    def _judge_numbers(self, reference: Reference, result: Result, tol: float) -> None:
        primal = list(parts(result.answer))
        misses = _misses(reference, self._tolerances, primal, result.duals)
        if self._scale is None and max(misses.values()).share <= 1:
            length = length_of_another_optimum(primal, reference.primal, self._length.value)
            if length < self._length:
                result.scale, result._scale_source = length
                with _quietly():
                    tolerances = Tolerances(reference, length.value, tol, is_cautious=True)
                misses = _misses(reference, tolerances, primal, result.duals)
        for measure, miss in misses.items():
            result._record(measure, tol * miss.share, tol, miss.fault)

    def _read(self, returned: Any, faults: Result, result: Result) -> None:
        """Put the variables' values and the duals into ``result``, or why not into ``faults``."""
        model = self._model
        values, n = [returned] if model.is_single else returned, len(model.asked)
        if not (isinstance(values, tuple | list) and len(values) == n):
            faults.faults.append(
                f"the answer is not a tuple of {n} values, as the model asks. A program writes "
                "them to answer.csv, answer2.csv and so on"
            )
            return
        primal: list[Any] = []
        duals: list[Any] = []
        for k, (asked, part) in enumerate(zip(model.asked, values, strict=True)):
            name = "the answer" if model.is_single else f"answer[{k}]"
            if isinstance(asked, cp.Variable):
                primal.append(as_answer(name, part, asked.shape, faults))
                continue
            if isinstance(asked, cp.SOC) and isinstance(part, tuple | list) and len(part) == 2:
                part = np.concatenate(part, axis=None)  # as cvxpy gives it
            duals.append(as_answer(name, part, _duals.shape(asked), faults))
        if not any(part is None for part in primal + duals):
            result.answer, result.duals = self._packed(primal), tuple(duals)

    def _packed(self, primal: list[Floats]) -> Any:
        """Return a copy of the values: one array, or a tuple if the model returned a list."""
        return primal[0].copy() if self._model.is_single else copy.deepcopy(tuple(primal))

    def _as_returned(self, answer: Any, duals: tuple[Floats, ...]) -> Any:
        if not duals or isinstance(answer, str):
            return answer
        primal, dual = iter(parts(answer)), iter(duals)
        return tuple(
            next(primal if isinstance(part, cp.Variable) else dual, None)
            for part in self._model.asked
        )

    def _misfit(self, answer: Any, duals: tuple[Floats, ...], tol: float) -> float:
        if isinstance(self._reference, str) or isinstance(answer, str):
            return 0.0 if isinstance(answer, str) and answer == self._reference else np.inf
        self._judge_numbers(self._reference, result := Result(self, answer, duals=duals), tol)
        return result._excess()

    def _minimizer(self) -> Any:
        with _quietly():
            found = next(findings(self._model.problem), None)
        if found is None or found.status != cp.OPTIMAL:
            return None
        return self._packed([dense(variable.value) for variable in self._model.variables])

    def _relaxations(self) -> dict[str, Self]:
        model, builders = self._model, {}
        for k in range(len(model.problem.constraints)):
            builders[model.names[k]] = functools.partial(_without_constraint, self._function, k)
        for k, variable in enumerate(model.variables):
            if any(map(is_set, variable.attributes.values())):
                builders[model.name_of(variable)] = functools.partial(
                    _undeclared, self._function, k
                )
        return {
            name: type(self)(self.name, builder, self._given, self._scale)
            for name, builder in builders.items()
        }

    def _passes_with_scale(self, scale: float, result: Result, tol: float) -> bool:
        if isinstance(self._reference, str):
            return False
        self._model.restore_parameters()
        with _quietly():
            tolerances = Tolerances(self._reference, scale, tol, is_cautious=False)
        misses = _misses(self._reference, tolerances, list(parts(result.answer)), result.duals)
        return max(misses.values()).share <= 1


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence warnings: a wrong answer, or a probe of a formula, may overflow or leave a domain."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def _misses(
    reference: Reference, tolerances: Tolerances, primal: list[Floats], duals: tuple[Floats, ...]
) -> dict[str, _verdict.Miss]:
    reference.model.restore_parameters()
    with _quietly():
        answer = list(zip(reference.model.variables, primal, strict=True))
        misses = _verdict.misses(reference, tolerances, answer)
        if duals:
            misses["dual"] = _duals.miss(reference, tolerances, list(duals))
    return misses


def _share_used(reference: Reference, tolerances: Tolerances) -> float:
    """Return the largest share of a tolerance that the oracle's own errors take up."""
    unknowns = reference.model.unknowns
    itself = list(zip(unknowns.variables, unknowns.split(reference.x), strict=True))
    shares = [miss.share for miss in _verdict.misses(reference, tolerances, itself).values()]
    disagreement = max(abs(reference.claimed - reference.value) - tolerances.rounding, 0)
    share = np.max([*shares, (reference.error + disagreement) / tolerances.objective])
    return (
        np.finfo(float).max if tolerances.is_lost_in_rounding or np.isnan(share) else float(share)
    )


def _as_matrix(value: Any) -> Any:
    """Turn a list of lists of numbers into an array, since cvxpy would read it transposed."""
    if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        with suppress(ValueError):  # rows of several lengths
            return matrix if (matrix := np.array(value)).dtype.kind in "fiu" else value
    return value


def _for_each_entry(scale: Any, model: Model) -> Floats:
    """Spread ``scale`` over x. A variable that the solver does not return takes its least value."""
    n, is_list = len(model.variables), isinstance(scale, list | tuple) or np.ndim(scale) > 0
    # For a single variable, a list may hold one value for each entry.
    each = scale if is_list and (n > 1 or len(scale) == 1) else n * [scale]
    try:
        pairs = zip(model.variables, each, strict=True)
        given = {id(v): np.broadcast_to(np.asarray(part, float), v.shape) for v, part in pairs}
    except (TypeError, ValueError):
        shapes = ", ".join(str(variable.shape) for variable in model.variables)
        raise ValueError(
            "scale must be a number, or a list with a number or an array for each variable that "
            f"the solver returns. Their shapes are {shapes}; got {scale!r}."
        ) from None
    least, unknowns = min(part.min() for part in given.values()), model.unknowns
    L = unknowns.join([given.get(id(v), np.full(v.shape, least)) for v in unknowns.variables])
    if not np.all((L > 0) & np.isfinite(L)):
        raise ValueError(f"scale must be positive and finite; got {scale!r}.")
    return L


def _claim_of_scipy(returned: Any) -> Any:
    """Return "infeasible" or "unbounded" if linprog's status says so, and otherwise ``returned``.

    A result that has nfev comes from `minimize`, whose status codes mean other things.
    """
    is_result = type(returned).__name__ == "OptimizeResult"
    if is_result and not returned.get("success") and "nfev" not in returned:
        return _LINPROG_CLAIMS.get(returned.get("status"), returned)
    return returned


def _without_constraint(function: Callable[..., Any], k: int, /, **inputs: Any) -> Any:
    model = Model(function(**inputs))
    rest = [c for place, c in enumerate(model.problem.constraints) if place != k]
    variables = model.variables[0] if model.is_single else model.variables
    return cp.Problem(model.problem.objective, rest), variables


def _undeclared(function: Callable[..., Any], k: int, /, **inputs: Any) -> Any:
    """Build the model without its k-th variable's attributes. A PSD or NSD one stays symmetric."""
    model = Model(function(**inputs))
    old, variables = model.variables[k], list(model.variables)
    variables[k] = cp.Variable(old.shape, symmetric=old.attributes["PSD"] or old.attributes["NSD"])
    formulas = model.problem.objective, *model.problem.constraints
    objective, *constraints = (part.tree_copy({id(old): variables[k]}) for part in formulas)
    return cp.Problem(objective, constraints), variables[0] if model.is_single else variables


@functools.cache
def self_test() -> None:
    """Raise unless, with this cvxpy, the check sees a plain violation of each constraint type."""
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
