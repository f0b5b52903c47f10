"""Ask Clarabel, and work out from its raw answer what that proves.

cvxpy puts every problem in one form:  minimise ½xᵀPx + cᵀx  subject to  b − Ax in a cone.
Clarabel's tolerances are partly absolute, so we hand it that problem in units near 1. Its errors
grow with x, so we then ask again, with the origin at its first answer.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from dmlteach._support.threads import interruptibly
from dmlteach._support.validation import Floats

NO_BOUND = 1e19  # a bound this large stands for none
# On exponential cones Clarabel sometimes stalls. Shorter steps or fewer digits get it through.
SETTINGS = ((0.9, 1e-10), (0.9, 1e-8), (0.7, 1e-7), (0.5, 1e-8), (0.8, 1e-6))
FAR = 1e13  # the distance from which a bound would spoil the solve. It is checked afterwards.
# Whether to start among the constraints, to rescale x as a whole, and to rescale each entry.
_WAYS = ((False, True, False), (False, False, False), (False, True, True), (True, True, False))


class Finding(NamedTuple):
    status: str  # "optimal", "infeasible" or "unbounded"
    value: float = np.nan
    error: float = 0.0  # the duality gap, plus what the two residuals could be worth
    lengths: Sequence[float] = ()  # typical distances that no shift changes, in rising order
    blur: float = 0.0  # a distance that may be nothing but the error


def findings(problem: Any) -> Iterator[Finding]:
    """Yield what each try has proven. With "optimal", the problem's variables hold the answer."""
    conic = _Conic(problem)
    if conic.has_impossible_bound:
        yield Finding("infeasible")
        return
    zero = np.zeros(len(conic.c))
    for setting in SETTINGS:
        for is_centred, is_scaled, by_column in _WAYS:
            conic.columns = conic.column_scales if by_column else np.ones(len(zero))
            origin = conic.centre() if is_centred else zero
            unit = conic.unit_at(origin, 0.0) if is_scaled else 1.0
            tries = [conic.solve(origin, unit, setting)]
            # Each answer is better than the last, so it is offered first.
            while (x := tries[0][1]) is not None and len(tries) < 3:
                last_unit, unit = unit, conic.unit_at(x, unit)
                if len(tries) > 1 and unit > last_unit / 100:
                    break
                tries.insert(0, conic.solve(x, unit, setting))
            for found, x in tries:
                if found is not None:
                    yield conic.load(found, x) if found.status == "optimal" else found


class _Conic:
    def __init__(self, problem: Any) -> None:
        import cvxpy as cp

        self._problem = problem
        self._data, self._chain, self._inverse = problem.get_problem_data(
            cp.CLARABEL, solver_opts={}
        )
        A, b, dims = sparse.csr_array(self._data["A"]), self._data["b"], self._data["dims"]
        self.c = self._data["c"]
        self.P = sparse.csc_array(self._data.get("P", (len(self.c),) * 2))
        place = np.arange(len(b))
        is_linear = place < dims.zero + dims.nonneg
        self.is_inequality = is_linear & (place >= dims.zero)
        self.has_impossible_bound = bool(np.any(b[self.is_inequality] == -np.inf))
        norms = abs(A).max(axis=1).toarray().ravel() if A.nnz else np.zeros(len(b))
        self.is_constant = norms == 0
        norms = np.where(is_linear & (norms > 0), norms, 1)
        is_dropped = self.is_inequality & ((b >= NO_BOUND) | (b > FAR * norms))
        self.has_far_bounds = bool(np.any(is_dropped & (b < NO_BOUND)))
        self.is_constant |= is_dropped
        row_scales = np.where(is_dropped, 0, 1 / norms)
        self.A = sparse.csc_array(sparse.diags_array(row_scales) @ A)
        self.b = np.where(is_dropped, 1, b / norms)
        norms = abs(self.A).max(axis=0).toarray().ravel() if self.A.nnz else np.zeros(len(self.c))
        self.columns = self.column_scales = 1 / np.where(norms > 0, norms, 1)

    def centre(self) -> Floats:
        """Return a point among the constraints, which moves with them under a shift."""
        return lsqr(self.A, self.b, atol=1e-14, btol=1e-14, iter_lim=2000)[0]

    def unit_at(self, origin: Floats, last_unit: float) -> float:
        """Return the typical distance to a constraint, beyond the error of the last solve."""
        distances = np.abs(self.b - self.A @ origin)[~self.is_constant]
        unit = _typical(distances[distances > 1e-7 * last_unit]) or min(last_unit or 1, 1.0)
        # If most constraints are far away, it is x itself that sets the scale.
        return min(unit, max(np.abs(origin).max(), 1e-6 * last_unit)) if last_unit else unit

    def solve(self, origin: Floats, unit: float, setting: Any) -> tuple[Finding | None, Any]:
        """Return what one call proves, if anything, and its x if that is worth refining."""
        b, c = self.b - self.A @ origin, self.c + self.P @ origin
        steps = sparse.diags_array(unit * self.columns)
        P, scaled_c = sparse.csc_array(steps @ self.P @ steps), steps @ c
        weight = 1 / (max(np.abs(scaled_c).max(initial=0), abs(P).max()) or 1)
        raw = self._call(weight * P, weight * scaled_c, b / unit, setting)
        y, s, z = steps @ np.array(raw.x), unit * np.array(raw.s), np.array(raw.z) / (weight * unit)
        if not all(np.isfinite(part).all() for part in (y, s, z)):
            return None, None
        if "PrimalInfeasible" in str(raw.status):
            return Finding("infeasible") if self._is_infeasible(b, z) else None, None
        if "DualInfeasible" in str(raw.status):
            return self._unbounded(y, s, b / unit, setting), None
        x, slope = origin + y, c + self.P @ y
        if "Solved" not in str(raw.status):
            return None, x
        primal, dual = self.A @ y + s - b, slope + self.A.T @ z
        distances = np.maximum(np.abs(y), np.minimum(np.abs(x), unit))
        error = abs(slope @ y + b @ z) + abs(primal) @ abs(z) + abs(dual) @ distances
        # Where the objective is flat to first order, x is known only to the root of its error.
        curvature = abs(self.P).max()
        blur = min(np.sqrt(100 * error / curvature), 1e-3 * unit) if curvature else 0.0
        blur = max(blur, 1e-10 * np.abs(x).max(), 1e-7 * unit)
        # The solver leaves each slack times its multiplier tiny, and the larger of the two is real.
        is_slack = (
            self.is_inequality & ~self.is_constant & (np.array(raw.s) > 1e3 * np.array(raw.z))
        )
        slack = _typical(s[is_slack & (s > blur)])
        newton = np.abs(slope).max() / curvature if curvature else 0.0
        lengths = sorted(length for length in (slack, newton) if length > blur)
        return Finding("optimal", (self.c + self.P @ x / 2) @ x, float(error), lengths, blur), x

    def load(self, found: Finding, x: Floats) -> Finding:
        """Put x into the problem's variables, and the value into the problem's own terms."""
        raw = {"x": x, "z": np.zeros(len(self.b)), "obj_val": found.value, "status": "Solved"}
        solution = self._chain.invert(
            SimpleNamespace(**raw, solve_time=0, iterations=0), self._inverse
        )
        for variable in self._problem.variables():
            variable.save_value(solution.primal_vars[variable.id])
        return found._replace(value=float(solution.opt_val))

    def _call(self, P: Any, c: Floats, b: Floats, setting: Any) -> Any:
        step, accuracy = setting
        options = dict.fromkeys(("tol_feas", "tol_gap_abs", "tol_gap_rel"), accuracy)
        A = sparse.csc_array(self.A @ sparse.diags_array(self.columns))
        data = self._data | {"P": P, "c": c, "A": A, "b": b}
        solve = partial(self._chain.solver.solve_via_data, data, False, False)
        return interruptibly(partial(solve, options | {"max_step_fraction": step}))

    def _is_infeasible(self, b: Floats, z: Floats) -> bool:
        """z is in the dual cone, so a feasible x needs (Aᵀz)·x ≤ b·z. That must lie far too far."""
        terms, leak = np.abs(b) @ np.abs(z), np.abs(self.column_scales * (self.A.T @ z)).max()
        reach = terms / np.abs(z).sum()
        return bool(-b @ z > max(1e6 * leak * reach, 1e-9 * terms, 1e-12 * np.abs(self.b) @ abs(z)))

    def _unbounded(self, ray: Floats, s: Floats, b: Floats, setting: Any) -> Finding | None:
        """It takes a ray along which the objective falls, and a feasible point to start from."""
        size = np.abs(ray).max()
        fall = -self.c @ ray / (np.abs(self.c).max() * size or 1)
        bend = np.abs(self.P @ ray).max() / (abs(self.P).max() or 1)
        if (
            self.has_far_bounds
            or max(bend, np.abs(self.A @ ray + s).max(initial=0)) > 1e-7 * fall * size
        ):
            return None
        raw = self._call(0 * self.P, 0 * self.c, b, setting)
        if str(raw.status) == "Solved":
            return Finding("unbounded")
        is_infeasible = "PrimalInfeasible" in str(raw.status) and self._is_infeasible(
            b, np.array(raw.z)
        )
        return Finding("infeasible") if is_infeasible else None


def _typical(values: Floats) -> float:
    values = np.abs(values[values != 0])
    return float(np.median(values)) if len(values) else 0.0
