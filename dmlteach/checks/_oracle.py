"""Ask Clarabel, and work out from its raw answer what that proves.

Clarabel's tolerances are partly absolute, so we hand it the problem in units near 1. Its errors
grow with x, so we then ask again, with the origin at its first answer.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dmlteach._support.validation import Floats
from dmlteach.checks import _certificates
from dmlteach.checks._conic import Conic, Setting

# On exponential cones Clarabel sometimes stalls. Shorter steps or fewer digits get it through.
SETTINGS = (Setting(0.9, 1e-10), Setting(0.7, 1e-7), Setting(0.5, 1e-8))
# Solve up to N_ZOOMED times. From the third solve on, each unit is at most _ZOOM times the last.
# That regains the digits lost to a loose bound, or to a huge coefficient in the objective.
N_ZOOMED, _ZOOM = 4, 1e-3
_ROUGHER = 1e4  # a rough solve has this many times the tolerance
_RESOLUTION = 1e-7  # in the units of a solve, a smaller distance may be only its error
_FARTHEST = 1e5  # in the units of a solve, the distance to which a bound is pulled in
_N_BALANCINGS = 4  # rounds of `balanced_at`: enough for a cone whose entries are 1e10 apart


class Finding(NamedTuple):
    status: str  # "optimal", "infeasible" or "unbounded"
    solution: Any = None  # cvxpy's, with the values of the variables and the duals
    error: float = 0.0  # in the objective: the duality gap, plus what the residuals could be worth
    rough: Callable[[], Any] | None = None  # gives the solution of the same solve, stopped earlier
    extent: float = 0.0  # the largest entry, among cvxpy's auxiliary variables too

    @property
    def value(self) -> float:
        return float(self.solution.opt_val) if self.solution else np.nan


def findings(problem: Any, n_solves: int = 2) -> Iterator[Finding]:
    """Yield Clarabel's verified results. With "optimal", the problem's variables hold the answer.

    Each scaling and setting is tried with up to ``n_solves`` solves, each centred on the answer of
    the last. Within a try, the most accurate result comes first.
    """
    for found in _tries(Conic(problem), n_solves):
        if found.solution:
            for variable in problem.variables():
                variable.save_value(found.solution.primal_vars[variable.id])
        yield found


def _tries(conic: Conic, n_solves: int) -> Iterator[Finding]:
    if conic.has_impossible_bound:
        yield Finding("infeasible")
        return
    ray = _certificates.ray_along_axes(conic)
    has_ray = ray is not None and _certificates.is_ray(conic, ray, -conic.A @ ray)
    if has_ray and (status := _certificates.status_with_a_ray(conic, conic.b, SETTINGS[0])):
        yield Finding(status)
        return
    zero = np.zeros(len(conic.c))
    for setting in SETTINGS:
        latest = None
        for posed, unit in _posings(conic):
            found, x = _refined(posed, zero, unit, setting, n_solves)
            yield from found
            latest = latest if x is None else x
        for _ in range(_N_BALANCINGS):
            if latest is None or (balanced := conic.balanced_at(latest)) is None:
                break
            found, latest = _refined(balanced, latest, _unit(balanced, latest), setting, 1)
            yield from (finding for finding in found if finding.solution)


def _posings(conic: Conic) -> Iterator[tuple[Conic, float]]:
    """Yield the problem in several units, each with a typical length."""
    zero = np.zeros(len(conic.c))
    yield conic, _unit(conic, zero)
    yield conic, 1.0
    yield conic.by_columns(), _unit(conic, zero)
    yield (even := conic.by_columns_first()), _unit(even, zero)
    yield (priced := conic.by_prices()), _unit(priced, zero)


def _refined(
    conic: Conic, origin: Floats, unit: float, setting: Setting, n_solves: int
) -> tuple[list[Finding], Floats | None]:
    """Solve again and again, while that helps. Return the findings, best first, and the last x."""
    proven: list[Finding] = []
    latest = None
    for n_done in range(n_solves):
        found, x = _solve(conic, origin, unit, setting)
        has_gained = found is not None and all(found.error < f.error / 10 for f in proven)
        proven += [found] if found else []
        latest = latest if x is None else x
        if x is None or (n_done > 1 and not has_gained):
            break
        # Cap the next unit at the size of x, in case most constraints are far away.
        typical = min(_unit(conic, x, unit), max(np.abs(x).max(), _ZOOM**2 * unit))
        origin, unit = x, min(typical, _ZOOM * unit) if n_done else typical
    return sorted(proven, key=lambda found: (not found.solution, found.error)), latest


def _unit(conic: Conic, origin: Floats, last_unit: float = 0.0) -> float:
    """Return the median distance to a constraint, among those that the last solve resolved."""
    distances = np.abs(conic.b - conic.A @ origin)[~conic.is_constant]
    distances = distances[distances > _RESOLUTION * last_unit]
    return float(np.median(distances)) if len(distances) else min(last_unit or 1.0, 1.0)


def _solve(
    conic: Conic, origin: Floats, unit: float, setting: Setting
) -> tuple[Finding | None, Floats | None]:
    """Return what one call proves, if anything, and its x if that is worth refining."""
    status, y, s, z = _step(conic, origin, unit, setting)
    b, x = conic.b - conic.A @ origin, origin + y
    if not all(np.isfinite(part).all() for part in (y, s, z)):
        return None, None
    if "PrimalInfeasible" in status:
        return Finding("infeasible") if _certificates.proves_infeasible(conic, b, z) else None, None
    if "DualInfeasible" in status:
        has_ray = _certificates.is_ray(conic, y, s)
        proven = _certificates.status_with_a_ray(conic, b / unit, setting) if has_ray else None
        return Finding(proven) if proven else None, None
    if "Solved" not in status:
        return None, x

    def rough() -> Any:
        looser = setting._replace(accuracy=_ROUGHER * setting.accuracy)
        _, y, _, z = _step(conic, origin, unit, looser)
        return conic.in_cvxpys_terms(origin + y, z)

    error = _error_bound(conic, b, x, y, s, z, unit)
    return Finding("optimal", conic.in_cvxpys_terms(x, z), error, rough, np.abs(x).max()), x


def _step(
    conic: Conic, origin: Floats, unit: float, setting: Setting
) -> tuple[str, Floats, Floats, Floats]:
    """Return Clarabel's status, its step y from the origin, the slacks s and the duals z."""
    units = sparse.diags_array(unit * conic.columns)
    P, c = sparse.csc_array(units @ conic.P @ units), units @ (conic.c + conic.P @ origin)
    weight = 1 / (max(np.abs(c).max(initial=0), abs(P).max()) or 1)
    # A distant bound makes Clarabel stall, so it is pulled in and given no dual. If it then binds,
    # that shows as a dual residual.
    b = (conic.b - conic.A @ origin) / unit
    pulled_in = np.where(conic.is_inequality, np.maximum(b - _FARTHEST, 0), 0)
    raw = conic.call(weight * P, weight * c, np.where(pulled_in, _FARTHEST, b), setting)
    y, s, z = map(np.array, (raw.x, raw.s, raw.z))
    if "Infeasible" not in str(raw.status):  # a certificate is a direction, and not a point
        s, z = s + pulled_in, np.where(pulled_in, 0, z)
    return str(raw.status), units @ y, unit * s, z / (weight * unit)


def _error_bound(
    conic: Conic, b: Floats, x: Floats, y: Floats, s: Floats, z: Floats, unit: float
) -> float:
    """Estimate how far the objective at x is from the optimum, from the gap and both residuals."""
    slope, curvature = conic.c + conic.P @ x, abs(conic.P).max()
    primal, dual = conic.A @ y + s - b, slope + conic.A.T @ z
    # Weight the dual residual by an estimate of the distance to the optimum. Even after a short
    # step, that may be as far as a constraint, a cone's tip, or the unconstrained minimum.
    room = [np.abs(slope[conic.P.diagonal() > 0]).max() / curvature if curvature else 0.0]
    for kind in (conic.is_inequality, ~conic.is_linear):
        if len(slacks := np.abs(s[kind & ~conic.is_constant])):
            room.append(np.quantile(slacks, 0.9))
    far = min(max(room), np.abs(x).max()) * np.minimum(conic.columns, 1)
    distances = np.max([np.abs(y), np.minimum(np.abs(x), unit), far], axis=0)
    return float(abs(slope @ y + b @ z) + abs(primal) @ abs(z) + abs(dual) @ distances)
