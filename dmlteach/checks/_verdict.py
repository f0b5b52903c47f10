"""The verdict on an answer to any model: is it feasible, and is its objective the optimum?

An optimum need not be unique, so the answer is never compared with cvxpy's point.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from dmlteach._support.validation import Floats
from dmlteach.checks._formulas import dense, is_linear, projected
from dmlteach.checks._oracle import findings
from dmlteach.checks._reference import Reference
from dmlteach.checks._tolerances import PRECISION, ConstraintLimit, Tolerances

_STRUCTURES = ("symmetric", "diag", "sparsity")  # attributes that cvxpy's `domain` leaves out
_EXACT = 1e-10  # an answer within this share of each tolerance counts as exactly feasible


class Miss(NamedTuple):
    """How badly something is broken, as a share of what is allowed. Above 1 it is a fault."""

    share: float = 0.0
    fault: str = ""


def worst_entry(what: str, violation: Floats, allowed: Floats) -> Miss:
    """Return the largest ratio of violation to allowed miss, with a message if it is above 1."""
    violation, allowed = np.broadcast_arrays(violation, allowed)
    shares = np.nan_to_num(violation / allowed, nan=np.inf, posinf=np.inf)
    shares = np.where(violation == 0, 0, shares)
    if (share := float(shares.max(initial=0))) <= 1:
        return Miss(share)
    at = tuple(map(int, np.unravel_index(shares.argmax(), shares.shape)))
    entry = f" in entry {list(at)}" if shares.size > 1 else ""
    by = f"{violation[at]:.3g}{entry} (allowed: {allowed[at]:.3g})"
    return Miss(share, f"it breaks {what} by {by}")


def misses(
    reference: Reference, tolerances: Tolerances, answer: list[tuple[Any, Floats]]
) -> dict[str, Miss]:
    """Return the answer's worst infeasibility, and if that passes, its miss in the objective."""
    worst = Miss()
    for stage in _infeasibilities(reference, tolerances, answer):
        if (worst := max([worst, *stage])).share > 1:  # stop: later stages may be undefined
            return {"infeasibility": worst}
    model, allowed = reference.model, tolerances.objective
    rise = model.sign * (float(model.objective()) - reference.value)
    if worst.share <= _EXACT and rise < -allowed:
        raise RuntimeError(
            f"A feasible answer beats cvxpy's by {-rise:.3g}, so no solver can be judged on this "
            "problem. Rescale the inputs, so that the numbers are near 1."
        )
    how = "worse" if rise > 0 else "better"
    fault = f"the objective is {how} than the optimum by {abs(rise):.3g}"
    fault += f" (allowed: {allowed:.3g}, {tolerances.rule})"
    if rise < 0:
        fault += ": it gains that by slightly breaking a constraint"
    elif any(np.abs(dense(v.value) - x).max() > _EXACT * np.abs(x).max() for v, x in answer):
        fault += ": the answer slightly breaks a constraint, and was first moved to meet it"
    miss = Miss(abs(rise) / allowed, fault)
    if not np.isfinite(rise):
        miss = Miss(np.inf, f"the objective is {model.sign * rise}")
    return {"infeasibility": worst, "objective": miss}


def _infeasibilities(
    reference: Reference, tolerances: Tolerances, answer: list[tuple[Any, Floats]]
) -> Iterator[list[Miss]]:
    """Load the answer, and yield what it misses in stages: structure, linear, nonlinear."""
    model, variables = reference.model, [variable for variable, _ in answer]
    for variable, x in answer:
        shaped = projected(variable, x, _STRUCTURES)
        if variable.attributes["PSD"] or variable.attributes["NSD"]:
            shaped = (shaped + shaped.T) / 2
        variable.save_value(shaped)
        allowed = tolerances.entries[id(variable)]
        yield [worst_entry(model.name_of(variable), np.abs(shaped - x), allowed)]
    moved = 0.0
    if len(variables) < len(model.unknowns.variables):
        moved = _complete(reference, tolerances, [(v, dense(v.value)) for v in variables])
        unit = np.array(max(tolerances.entries[id(variable)].max() for variable in variables))
        yield [worst_entry("the constraints, for any value of the rest,", moved * unit, unit)]
    parts = list(zip(model.constraints, model.names, tolerances.constraints, strict=True))
    yield [_of_constraint(*part) for part in parts if is_linear(part[0])]
    if not moved:
        # Project each variable onto its attributes, so that breaking them gains nothing.
        for variable in variables:
            variable.save_value(projected(variable, dense(variable.value)))
    yield [_of_constraint(*part) for part in parts if not is_linear(part[0])]


def _of_constraint(constraint: Any, name: str, limit: ConstraintLimit) -> Miss:
    miss = worst_entry(name, limit.violation(), limit.allowed)
    if miss.share > 1 and isinstance(constraint, cp.PSD):
        M = dense(constraint.args[0].value)
        least = np.linalg.eigvalsh((M + M.T) / 2)[0]
        by = f"a least eigenvalue of {least:.3g} (allowed: about {least / miss.share:.2g})"
        return miss._replace(fault=f"it breaks {name} by {by}")
    return miss


def _complete(
    reference: Reference, tolerances: Tolerances, answer: list[tuple[Any, Floats]]
) -> float:
    """Give the best values to the variables that the solver does not return, such as slacks.

    Return how far the answer had to move for feasible values to exist, as a share of its tolerance.
    """
    problem = reference.model.problem

    def solves(objective: Any, constraints: list[Any], allowed: float) -> bool:
        """Whether an accurate enough optimum is found. If so, the variables hold it."""
        try:
            for found in findings(cp.Problem(objective, constraints)):
                enough = max(allowed, abs(found.value - reference.value)) / 10
                if found.status != cp.OPTIMAL or found.error <= enough:
                    return found.status == cp.OPTIMAL
        except (ValueError, cp.DCPError):  # the answer lies outside a domain, and gives NaN
            pass
        return False

    fixed = {id(v): cp.Constant(projected(v, x)) for v, x in answer}
    rest = [c for c in (c.tree_copy(fixed) for c in problem.constraints) if c.variables()]
    if solves(problem.objective.tree_copy(fixed), rest, tolerances.objective):
        for variable, x in answer:
            variable.save_value(x)
        return 0.0
    # No values fit the answer exactly. Find the nearest point for which some do.
    gaps = [(cp.abs(v - x), tolerances.entries[id(v)]) for v, x in answer]
    distance, unit = cp.Variable(nonneg=True), max(allowed.max() for _, allowed in gaps)
    near = [gap <= distance * (allowed / unit) for gap, allowed in gaps]
    if solves(cp.Minimize(distance), problem.constraints + near, np.inf):
        share = max(float(dense(distance.value)) / unit, PRECISION)
    else:  # that solve failed, so reject the answer only if it is extremely far from cvxpy's
        reference.model.unknowns.move_to(reference.x)
        share = max(float(np.max(dense(gap.value) / allowed)) for gap, allowed in gaps)
        share = share if share > 1 / PRECISION else 1.0
    # Leave a little room around that point, since an interior-point method needs an interior.
    near = [gap <= (1.1 * share + 1e-3) * allowed for gap, allowed in gaps]
    if share > 1 or solves(problem.objective, problem.constraints + near, tolerances.objective):
        return share
    raise RuntimeError(
        "cvxpy cannot complete an answer, so there is no verdict. Let the solver return all the "
        "variables."
    )
