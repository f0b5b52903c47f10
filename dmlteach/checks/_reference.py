"""The user's cvxpy model for one set of inputs, and the optimum that answers are judged against."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks import _formulas
from dmlteach.checks._lengths import Length, own_lengths
from dmlteach.checks._oracle import N_ZOOMED, findings
from dmlteach.checks._unknowns import Unknowns


class Model:
    """The problem and variables that ``model(**inputs)`` returned, validated for the check."""

    def __init__(self, returned: Any) -> None:
        match returned:
            case cp.Problem() as problem, cp.Variable() as variable:
                self.asked, self.is_single = [variable], True
            case cp.Problem() as problem, [cp.Variable(), *_] as asked:
                self.asked, self.is_single = list(asked), False
            case _:
                raise TypeError(
                    "The model must return (problem, variable) or (problem, [variables]): a "
                    "cvxpy.Problem, and the cvxpy.Variable whose value the solver returns."
                )
        _formulas.refuse_what_cannot_be_judged(problem)
        self.problem, self.unknowns = problem, Unknowns(problem.variables())
        self.variables = [part for part in self.asked if isinstance(part, cp.Variable)]
        self.with_duals = [part for part in self.asked if not isinstance(part, cp.Variable)]
        domains = list(_formulas.domains(problem))
        self.constraints = [*problem.constraints, *(constraint for constraint, _ in domains)]
        """The problem's own, and then its variables' attributes and its atoms' domains."""
        self.names = [f"constraints[{k}]" for k in range(len(problem.constraints))]
        self.names += [self.name_of(owner) for _, owner in domains]
        _formulas.refuse_large_matrices(self.constraints)
        kinds = _formulas.ROWS | cp.SOC | cp.PSD
        known = problem.variables() + [c for c in problem.constraints if isinstance(c, kinds)]
        if not {*map(id, self.asked)} <= {*map(id, known)}:
            raise ValueError(
                "The model returns something that is not a variable of its problem, nor one of its "
                "constraints: an inequality, an equality, or a second-order or semidefinite cone."
            )
        self.sign = 1 if isinstance(problem.objective, cp.Minimize) else -1
        self.objective = _formulas.evaluator(problem.objective.expr, is_answer=True)
        self._parameters = [(p, copy.deepcopy(p.value)) for p in problem.parameters()]

    def restore_parameters(self) -> None:
        """Reset the cvxpy Parameters to these inputs: a model may reuse one problem for all."""
        for parameter, value in self._parameters:
            parameter.save_value(value)

    def place(self, constraint: Any) -> int:
        """Return the constraint's index in ``self.constraints``."""
        return [*map(id, self.constraints)].index(id(constraint))

    def name_of(self, node: Any) -> str:
        """Return what a report calls a variable's attributes, or an atom's domain."""
        if not isinstance(node, cp.Variable):
            return f"the domain of {type(node).__name__.removesuffix('Approx')}"
        name, places = node.name(), [*map(id, self.asked)]
        if name == f"var{node.id}" and id(node) in places:  # cvxpy's name means nothing to a user
            name = "the answer" if self.is_single else f"answer[{places.index(id(node))}]"
        declared = (key for key, value in node.attributes.items() if _formulas.is_set(value))
        return f"the declaration of {name} ({', '.join(declared)})"


class Reference(NamedTuple):
    """An optimum, as the oracle has found it."""

    model: Model
    x: Floats
    value: float
    """The objective at x."""
    claimed: float
    """The objective in the oracle's own form of the problem."""
    error: float
    """A bound on how far that is from the true optimum."""
    lengths: list[Length]
    primal: list[Floats]
    """The values of the variables that the solver returns."""
    duals: list[Floats]


def references(model: Model) -> Iterator[Reference | str]:
    """Yield what each try of the oracle gives: an optimum, "infeasible" or "unbounded"."""
    unknowns, least_error, surest = model.unknowns, np.inf, list[Length]()
    for found in findings(model.problem, N_ZOOMED):
        if found.rough is None:
            yield found.status
            continue
        x, rough = unknowns.of(found.solution), unknowns.of(found.rough())
        lengths = own_lengths(model.problem, model.constraints, unknowns, x, rough, found.extent)
        # A worse try may take a real length for noise, so it keeps those of the best one so far.
        if found.error < least_error:
            least_error, surest = found.error, lengths
        lengths = sorted({*lengths, *surest})
        unknowns.move_to(x)
        primal = [_formulas.dense(variable.value) for variable in model.variables]
        duals = [_dual(constraint, found.solution) for constraint in model.with_duals]
        value = float(model.objective())
        yield Reference(model, x, value, found.value, found.error, lengths, primal, duals)


def _dual(constraint: Any, solution: Any) -> Floats:
    """Return the constraint's dual. A second-order cone's two parts are joined in one vector."""
    constraint.save_dual_value(solution.dual_vars[constraint.id])
    if isinstance(constraint, cp.SOC):
        return np.concatenate(constraint.dual_value, axis=None)
    return np.real(_formulas.dense(constraint.dual_value)).reshape(constraint.shape)
