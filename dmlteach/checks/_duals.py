"""The verdict on dual values, in cvxpy's sign convention.

A dual need not be unique, so it is never compared with cvxpy's. It is right if it lies in its cone,
and the least of the Lagrangian is the optimal value. We take that least over a box that extends
L each way from the optimum, where it is finite even for a linear programme.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality, NonNeg

from dmlteach._support.validation import Floats
from dmlteach.checks._conic import NO_BOUND
from dmlteach.checks._formulas import evaluator
from dmlteach.checks._oracle import N_ZOOMED, findings
from dmlteach.checks._reference import Reference
from dmlteach.checks._tolerances import Tolerances
from dmlteach.checks._verdict import Miss, worst_entry

_SIGNED = Inequality | NonNeg


def shape(constraint: Any) -> tuple[int, ...]:
    """Return the dual's shape. A second-order cone's is one vector: t's part, then X's by rows."""
    if isinstance(constraint, cp.SOC):
        return (sum(arg.size for arg in constraint.args),)
    return constraint.shape


def miss(reference: Reference, tolerances: Tolerances, duals: list[Floats]) -> Miss:
    """Return how far the duals lie outside their cones, or else the duality gap that they leave."""
    model = reference.model
    model.unknowns.move_to(reference.x)
    allowed = 2 * tolerances.objective  # the primal and the dual may each miss
    lagrangian, outside = model.sign * model.problem.objective.expr, []
    for constraint, dual in zip(model.with_duals, duals, strict=True):
        inside, term = _in_cone(constraint, dual)
        lagrangian, place = lagrangian + term, model.place(constraint)
        # A dual may leave its cone by the allowed gap over the constraint's change, or over its
        # slack if that is larger: the Lagrangian multiplies the dual's error by these.
        change = tolerances.constraints[place].change
        change = change if np.shape(change) == dual.shape else np.array(np.max(change))
        if isinstance(constraint, _SIGNED):
            slack = np.abs(evaluator(constraint.expr)())
            change = np.maximum(change, np.where(slack < NO_BOUND, slack, 0))
        name = f"the cone of the dual of {model.names[place]}"
        outside += [worst_entry(name, abs(dual - inside), allowed / np.where(change, change, 1))]
    if max(outside).share > 1:
        return max(outside)
    gap = model.sign * reference.value - _least(lagrangian, reference, tolerances.L, allowed)
    return Miss(gap / allowed, f"the duals leave a gap of {gap:.3g} (allowed: {allowed:.3g})")


def _in_cone(constraint: Any, dual: Floats) -> tuple[Floats, Any]:
    """Return the dual moved into its cone, and the term that it adds to the Lagrangian."""
    if isinstance(constraint, cp.PSD):
        values, vectors = np.linalg.eigh((dual + dual.T) / 2)
        dual = vectors * np.maximum(values, 0) @ vectors.T
        return dual, -cp.sum(cp.multiply(dual, constraint.args[0]))
    if isinstance(constraint, cp.SOC):
        t, X = constraint.args
        of_X = dual[t.size :].reshape(X.shape)
        norms = np.linalg.norm(np.atleast_1d(of_X), axis=constraint.axis if X.ndim == 2 else None)
        of_t = np.maximum(dual[: t.size].reshape(t.shape), norms)
        term = cp.sum(cp.multiply(of_t, t)) + cp.sum(cp.multiply(of_X, X))
        return np.concatenate([of_t, of_X], axis=None), -term
    is_bounded = np.abs(evaluator(constraint.expr)()) < NO_BOUND
    if isinstance(constraint, _SIGNED):
        dual = np.maximum(dual, 0) * is_bounded
    if not (kept := np.flatnonzero(dual)).size:
        return dual, cp.Constant(0)
    term = dual.ravel()[kept] @ cp.reshape(constraint.expr, (constraint.size,), order="C")[kept]
    return dual, -term if isinstance(constraint, NonNeg) else term


def _least(lagrangian: Any, reference: Reference, L: Floats, allowed: float) -> float:
    """Return the least value within the box, under the constraints that have no dual given."""
    model, unknowns = reference.model, reference.model.unknowns
    given = {*map(id, model.with_duals)}
    limits = [c for c in model.problem.constraints if id(c) not in given]
    corners = unknowns.split(reference.x - L), unknowns.split(reference.x + L)
    for variable, low, high in zip(unknowns.variables, *corners, strict=True):
        limits += [variable >= low, variable <= high]
    for found in findings(cp.Problem(cp.Minimize(lagrangian), limits), N_ZOOMED):
        gap = model.sign * reference.value - found.value  # a wide one needs less precision
        if found.status == cp.OPTIMAL and found.error <= max(allowed, gap) / 10:
            return found.value
    raise RuntimeError(
        "cvxpy cannot minimise the Lagrangian of these duals, so there is no verdict."
    )
