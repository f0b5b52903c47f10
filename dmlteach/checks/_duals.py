"""The verdict on dual values, in cvxpy's sign convention.

A dual need not be unique, so it is never compared with cvxpy's. It is right if it lies in its cone,
and the least of the Lagrangian is the optimal value. We take that least over a box around the
optimum, where it is finite even for a linear programme.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, NonNeg, Zero

from dmlteach._support.validation import Floats
from dmlteach.checks._allowances import Scales
from dmlteach.checks._formulas import dense, evaluator
from dmlteach.checks._oracle import NO_BOUND, findings

SIGNED = Inequality | NonNeg
KINDS = SIGNED | Equality | Zero | cp.SOC | cp.PSD


def shape(constraint: Any) -> tuple[int, ...]:
    """A second-order cone's two parts make one vector: t's, and then X's, a row at a time."""
    if isinstance(constraint, cp.SOC):
        return (sum(arg.size for arg in constraint.args),)
    return constraint.shape


def in_cone(constraint: Any, dual: Floats) -> tuple[Floats, Any]:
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
    is_bounded = np.abs(evaluator(constraint.expr)()) < NO_BOUND / 10
    if isinstance(constraint, SIGNED):
        dual = np.maximum(dual, 0) * is_bounded
    if not (kept := np.flatnonzero(dual)).size:
        return dual, cp.Constant(0)
    term = dual.ravel()[kept] @ cp.reshape(constraint.expr, (constraint.size,), order="C")[kept]
    return dual, -term if isinstance(constraint, NonNeg) else term


def least_of_lagrangian(cost: Any, others: list[Any], scales: Scales, precision: float) -> float:
    """Return the least cost within the box, under the constraints that have no dual given."""
    radii = scales.split(scales.box)
    box = zip(scales.variables, scales.split(scales.best), radii, strict=True)
    limits = [limit for v, x, radius in box for limit in (v >= x - radius, v <= x + radius)]
    for found in findings(cp.Problem(cp.Minimize(cost), others + limits)):
        if found.status == "optimal" and found.error <= precision:
            return float(dense(found.value))
    raise RuntimeError(
        "cvxpy cannot minimise the Lagrangian of these duals, so there is no verdict."
    )
