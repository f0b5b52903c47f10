"""How far an answer lies outside a cone."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import rel_entr

from dmlteach._support.validation import Floats
from dmlteach.checks._formulas import dense
from dmlteach.checks._oracle import findings

OF_THREE = cp.ExpCone | cp.PowCone3D
_SHARES, _N_BISECTIONS = (1e-12, 1e30), 20  # the range that is searched, to four digits
_LEAST_DIAGONAL = 1e-12  # the least allowed miss, as a share of the largest: a constant's is 0


def semidefinite(M: Any, allowed: Floats) -> tuple[Callable[[], Floats], Floats]:
    """Return a function for the violation of M ⪰ 0, and what is allowed, for each diagonal entry.

    M passes if it is semidefinite once ``allowed`` is added to its diagonal. So each direction is
    judged in the units of the entries that it lies along. The violation is reported at the largest
    entry of the worst eigenvector.
    """
    allowed = np.maximum(allowed, _LEAST_DIAGONAL * allowed.max() + np.finfo(float).tiny)

    def violation() -> Floats:
        S, units = dense(M.value), np.sqrt(allowed)
        values, vectors = np.linalg.eigh((S + S.T) / 2 / units / units[:, None])
        is_main = np.arange(len(S)) == np.abs(vectors[:, 0]).argmax()
        return is_main * max(-values[0], 0) * allowed

    return violation, allowed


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

    low, high = (np.full(x.shape, share) for share in _SHARES)
    for _ in range(_N_BISECTIONS):
        is_enough = can_enter(middle := np.sqrt(low * high))
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return low


def distance(cone: Any, unit: float) -> Floats:
    """Return the max-norm distance from the constraint's arguments to its cone, by solving for it.

    For the cones that come here, cvxpy's residual is squared, missing, or only absolutely accurate.
    """
    inside = [cp.Variable(arg.shape) for arg in cone.args]
    gaps = [cp.max(cp.abs(v - arg.value / unit)) for v, arg in zip(inside, cone.args, strict=True)]
    found = next(
        findings(cp.Problem(cp.Minimize(cp.max(cp.hstack(gaps))), [cone.copy(inside)])), None
    )
    return np.array(max(found.value - found.error, 0) * unit if found else np.inf)
