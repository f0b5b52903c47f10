"""The working-set method, which is the default solver. It is quick at any C.

At the optimum nearly every α_t is 0 or C, and a rough w already tells which. Only the triplets
nearest their margin are uncertain. So each round fixes all the others, solves for those few, and
searches the line to that answer for the least P. The gap is always that of the whole problem.

The rough w comes from Newton steps on a P whose hinges are rounded off near the margin, and those
start from the same steps on an eighth of the triplets.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from dmlteach._fast import twinned
from dmlteach._support.validation import Floats, Indices
from dmlteach.tpdml.interior_point import curvature_factor, interior_point
from dmlteach.tpdml.phase2 import Certificate, Matrix, certify

_THINNING = 8
_MAX_SMOOTHED_STEPS = 20
_TINY = 1e-100


def working_set(
    Z: Matrix, C: float, tol: float, start: Floats | None, rng: np.random.Generator
) -> Iterator[Certificate]:
    """Yield after each step from ``start`` (None for a cold one), until no step can do better."""
    size, norms = _set_size(Z), row_norms(Z)
    for w, alpha, slack, v in _smoothed_steps(Z, norms, C, start, rng):
        yield (last := certify(C, w, alpha, slack, v))
    while True:
        chosen = _nearest_margin(slack, norms, size)
        alpha = np.multiply(C, slack > 0)
        alpha[chosen] = 0
        fixed_pull, rows, before = alpha @ Z, Z[chosen], last.objective
        far_w, alpha[chosen] = interior_point(rows, C, fixed_pull, w, tol * before / 20)
        far_slack = 1 - Z @ far_w
        wrongly_fixed = (far_slack > 0) != (slack > 0)
        wrongly_fixed[chosen] = False
        w, slack = _line_search(C, w, slack, far_w, far_slack)
        yield (last := certify(C, w, alpha, slack, fixed_pull + alpha[chosen] @ rows))
        # With nothing wrongly fixed and enough accuracy asked for, only rounding is left.
        if not wrongly_fixed.any() and before <= 10 * last.objective:
            return
        size += size // 2


def _smoothed_steps(
    Z: Matrix, norms: Floats, C: float, w: Floats | None, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
    """Yield w, α, 1 − Z·w and Zᵀα after each Newton step, until the slacks stay much the same."""
    (T, m), size = Z.shape, _set_size(Z)
    if w is None and len(Z) > 4 * size:
        sample = np.sort(rng.choice(T, T // _THINNING, replace=False))
        for rough in _smoothed_steps(Z[sample], norms[sample], C * _THINNING, None, rng):
            w = rough[0]
    if w is None:
        w = np.full(m, 1 / (norms.mean() * np.sqrt(m) + _TINY))  # margins of the order of 1
    slack = 1 - Z @ w
    for _ in range(_MAX_SMOOTHED_STEPS):
        chosen = _nearest_margin(slack, norms, size)
        chosen = chosen[norms[chosen] > _TINY]
        # Across a band of this half-width, a hinge's slope α goes from 0 to C in a straight line.
        width = norms[chosen] * (np.abs(slack[chosen]) / norms[chosen]).max(initial=_TINY)
        alpha = np.multiply(C, slack > 0)
        alpha[chosen] = np.clip(C / 2 * (1 + slack[chosen] / width), 0, C)
        v = alpha @ Z
        R = curvature_factor(Z[chosen], C / 2 / width, 1.0)
        newton = _nonnegative_step(R, w, gradient=w - v)
        before = slack[chosen]
        w, slack = _line_search(C, w, slack, newton, 1 - Z @ newton)
        yield w, alpha, slack, v
        if np.linalg.norm((slack[chosen] - before) / width) <= 0.3 * np.sqrt(len(chosen)):
            return


@twinned
def row_norms(Z: Matrix) -> Floats:
    return np.sqrt(np.einsum("tk,tk->t", Z, Z))


def _set_size(Z: Matrix) -> int:
    # A w fitted to a share of the triplets puts about √(T·m) of them on the wrong side.
    T, m = Z.shape
    return int(max(400, 15 * m, 0.7 * np.sqrt(T * m)))


def _nearest_margin(slack: Floats, norms: Floats, size: int) -> Indices:
    """Return the triplets whose planes z·w = 1 pass nearest to w."""
    if size >= len(slack):
        return np.arange(len(slack))
    return np.sort(np.argpartition(np.abs(slack) / (norms + _TINY), size)[:size])


def _nonnegative_step(R: Floats, w: Floats, gradient: Floats) -> Floats:
    """Return the u ≥ 0 that minimises the model gradient·(u − w) + ½‖R(u − w)‖²."""
    lengths = np.linalg.norm(R, axis=0)
    target = R @ w - solve_triangular(R, gradient, trans="T", check_finite=False)
    try:
        return nnls(R / lengths, target)[0] / lengths
    except RuntimeError:  # out of iterations; the exact rounds do not depend on this step
        return w


def _line_search(
    C: float, w: Floats, slack: Floats, far_w: Floats, far_slack: Floats
) -> tuple[Floats, Floats]:
    """Return the point of least P between w and ``far_w``, and its slack 1 − Z·w.

    Along the line, P's slope rises steadily, and jumps wherever a triplet crosses its margin.
    """
    direction, change, violated = far_w - w, far_slack - slack, slack > 0
    crossing = np.flatnonzero(violated != (far_slack > 0))
    kinks = -slack[crossing] / change[crossing]
    order = np.argsort(kinks)
    starts, ends = np.append(0.0, kinks[order]), np.append(kinks[order], 1.0)
    jumps = np.append(0.0, np.cumsum(np.abs(change[crossing[order]])))
    # On each piece the slope is intercept + curvature · step.
    intercepts = w @ direction + C * (change @ violated + jumps)
    curvature = direction @ direction
    rising = intercepts + curvature * ends > 0
    if curvature == 0 or not rising.any():
        return far_w, far_slack
    piece = rising.argmax()
    step = max(-intercepts[piece] / curvature, starts[piece])
    return (1 - step) * w + step * far_w, slack + step * change
