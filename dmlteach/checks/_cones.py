"""How far an answer is from the cones that are neither second-order nor semidefinite."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import rel_entr

from dmlteach._support.validation import Floats
from dmlteach.checks._formulas import dense
from dmlteach.checks._oracle import findings

OF_THREE = cp.ExpCone | cp.PowCone3D


def share_to_enter(cone: Any, allowed: list[Floats]) -> Floats:
    """Return, for each triple, the least multiple of its entries' allowances that takes it inside.

    A plain distance would let a tiny entry, or a constant, move as far as the largest may.
    """
    x, y, z = (dense(arg.value) for arg in cone.args)

    def can_enter(share: Floats) -> Any:
        dx, dy, dz = (share * part for part in allowed)
        if isinstance(cone, cp.ExpCone):  # x ≤ y log(z / y), which is largest at y = z / e
            best = np.clip((z + dz) / np.e, y - dy, y + dy)
            return x - dx <= -rel_entr(best, z + dz)
        alpha = np.reshape(cone.alpha.value, x.shape)
        return np.abs(z) - dz <= (x + dx) ** alpha * (y + dy) ** (1 - alpha)

    low, high = np.full(x.shape, 1e-12), np.full(x.shape, 1e30)
    for _ in range(20):
        is_enough = can_enter(middle := np.sqrt(low * high))
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return low


def distance(cone: Any, unit: float) -> Floats:
    """cvxpy's residuals of the other cones are squared, missing, or only absolutely accurate."""
    inside = [cp.Variable(arg.shape) for arg in cone.args]
    gaps = [cp.max(cp.abs(v - arg.value / unit)) for v, arg in zip(inside, cone.args, strict=True)]
    found = next(
        findings(cp.Problem(cp.Minimize(cp.max(cp.hstack(gaps))), [cone.copy(inside)])), None
    )
    return np.array(max(found.value - found.error, 0) * unit if found else np.inf)
