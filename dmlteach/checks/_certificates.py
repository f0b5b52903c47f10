"""Verify a claim that a problem is infeasible or unbounded. Clarabel's word is not enough."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from dmlteach._support.validation import Floats
from dmlteach.checks._conic import Conic, Setting

# Accept a certificate only if any feasible point, or the end of the ray, would lie this many times
# farther out than the data's scale. Because of rounding, no certificate is exact.
_HORIZON = 1e10
_CANCELLATION = 1e-9  # a sum below this share of its terms' sizes may have the wrong sign
_ROUNDING = 1e-14
_BEND = 1e-7  # the relative ‖Pd‖ allowed on a ray: √_ROUNDING, since dᵀPd may be _ROUNDING


def proves_infeasible(conic: Conic, b: Floats, z: Floats) -> bool:
    """Whether z certifies that the problem is infeasible, by Farkas's lemma.

    With z in the dual cone, every feasible x has (Aᵀz)·x ≤ b·z.
    So there is none if Aᵀz = 0 and b·z < 0. Here b may be taken from another origin than conic.b.
    """

    def holds(z: Floats) -> bool:
        terms = np.abs(b) @ np.abs(z)
        residual = np.abs(conic.by_columns().columns * (conic.A.T @ z)).max()
        noise = max(_CANCELLATION * terms, 100 * _ROUNDING * np.abs(conic.b) @ np.abs(z))
        return bool(-b @ z > max(_HORIZON * residual * terms / np.abs(z).sum(), noise))

    if holds(z):
        return True
    # Clarabel may stall before Aᵀz is small enough. Project z onto Aᵀz = 0, and try that.
    projected = z - conic.A @ lsqr(conic.A, z, atol=_ROUNDING, btol=_ROUNDING)[0]
    is_close = np.abs(projected - z).max() < np.abs(z).max() / 2  # else the projection is noise
    return bool(is_close) and _is_in_dual_cone(conic, projected) and holds(projected)


def _is_in_dual_cone(conic: Conic, z: Floats) -> bool:
    """Whether z is in the dual cone. Always False if there is an exponential or power cone."""
    dims = conic.dims
    sizes = [dims.zero, dims.nonneg, *dims.soc, *(n * (n + 1) // 2 for n in dims.psd)]
    _, signed, *cones, others = np.split(z, np.cumsum(sizes))
    margins = [signed.min(initial=0)]
    margins += [cone[0] - np.linalg.norm(cone[1:]) for cone in cones[: len(dims.soc)]]
    for n, triangle in zip(dims.psd, cones[len(dims.soc) :], strict=True):
        M = np.zeros((n, n))
        M[np.tril_indices(n)] = triangle  # Clarabel multiplies the off-diagonal entries by √2
        margins.append(np.linalg.eigvalsh(np.where(np.eye(n), M, M / np.sqrt(2)))[0])
    return not others.size and min(margins) >= 0


def ray_along_axes(conic: Conic) -> Floats | None:
    """Return a direction made of the axes along which the objective falls for ever, or None.

    Clarabel misses such a ray if its entries of c are tiny.
    """
    rise = sparse.coo_array(conic.A @ sparse.diags_array(-np.sign(conic.c)))
    is_limit = np.where(conic.is_inequality[rise.row], rise.data > 0, rise.data != 0)
    is_free = (conic.c != 0) & (conic.P.diagonal() == 0)
    is_free[rise.col[is_limit]] = False
    return -np.sign(conic.c) * is_free if is_free.any() else None


def is_ray(conic: Conic, d: Floats, s: Floats) -> bool:
    """Whether c·d < 0, Pd = 0 and Ad + s = 0, for this s in the cone."""
    P, size = conic.P, np.abs(d).max()
    fall = -conic.c @ d / (np.abs(conic.c).max() or 1)
    is_flat = np.abs(P @ d).max() <= _BEND * fall * (abs(P).max() or 1)
    is_flat &= d @ P @ d <= _ROUNDING * abs(P).max() * (d @ d)
    # Compare dᵀPd with P's own diagonal entries too, since a tiny curvature still ends the ray.
    main = np.where(np.abs(d) > 10 * _BEND * size, d, 0)
    is_flat &= main @ P @ main <= 10 * _CANCELLATION * P.diagonal() @ main**2
    is_inside = _HORIZON * np.abs(conic.A @ d + s).max(initial=0) <= fall
    return bool(is_flat and is_inside and not conic.has_far_bounds)


def status_with_a_ray(conic: Conic, b: Floats, setting: Setting) -> str | None:
    """Given a ray, return "unbounded" if the problem is feasible, "infeasible" if not, or None."""
    raw = conic.call(0 * conic.P, 0 * conic.c, b, setting)
    if str(raw.status) == "Solved":
        return "unbounded"
    is_claimed = "PrimalInfeasible" in str(raw.status)
    return "infeasible" if is_claimed and proves_infeasible(conic, b, np.array(raw.z)) else None
