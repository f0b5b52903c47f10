"""Ask Clarabel, and work out from its raw answer what that proves.

cvxpy puts every problem in one form:  minimise ½xᵀPx + cᵀx  subject to  b − Ax in a cone.
Clarabel's tolerances are partly absolute, so we hand it that problem in units near 1. Its errors
grow with x, so we then ask again, with the origin at its first answer.
"""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from dmlteach._support.threads import interruptibly
from dmlteach._support.validation import Floats

NO_BOUND = 1e19  # a bound this large stands for none
# On exponential cones Clarabel sometimes stalls. Shorter steps or fewer digits get it through.
SETTINGS = ((0.9, 1e-10), (0.9, 1e-8), (0.7, 1e-7), (0.5, 1e-8), (0.8, 1e-6))
FAR = 1e13  # the distance from which a bound would spoil the solve. It is checked afterwards.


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
    ray = conic.plain_ray()
    if ray is not None and (found := conic.unbounded(ray, -conic.A @ ray, conic.b, SETTINGS[0])):
        yield found
        return
    zero, latest = np.zeros(len(conic.c)), None
    # Each way: the problem, whether to start among the constraints, and whether to rescale x.
    ways = [(conic, False, True), (conic, False, False), (conic.by_columns(), False, True)]
    ways += [(conic, True, True)]
    if len(conic.b) and (priced := conic.by_prices()):
        ways += [(priced, False, True)]
    for setting in SETTINGS:
        for posed, is_centred, is_scaled in ways:
            origin = posed.centre() if is_centred else zero
            unit = posed.unit_at(origin, 0.0) if is_scaled else 1.0
            for found, x in reversed(list(posed.refined(origin, unit, setting))):
                if found is not None:
                    yield conic.load(found, x) if found.status == "optimal" else found
            latest = latest if x is None else x
        for _ in range(4):
            if latest is None or (turned := conic.balanced_at(latest)) is None:
                break
            found, latest = turned.solve(latest, turned.unit_at(latest, 0.0), setting)
            if found is not None and found.status == "optimal":
                yield conic.load(found, latest)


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
        self.is_linear = place < dims.zero + dims.nonneg
        self.is_inequality = self.is_linear & (place >= dims.zero)
        self.has_impossible_bound = bool(np.any(b[self.is_inequality] == -np.inf))
        norms = abs(A).max(axis=1).toarray().ravel() if A.nnz else np.zeros(len(b))
        self.is_constant = norms == 0
        norms = np.where(self.is_linear & (norms > 0), norms, 1)
        is_dropped = self.is_inequality & ((b >= NO_BOUND) | (b > FAR * norms))
        self.has_far_bounds = bool(np.any(is_dropped & (b < NO_BOUND)))
        self.is_constant |= is_dropped
        row_scales = np.where(is_dropped, 0, 1 / norms)
        self.A = sparse.csc_array(sparse.diags_array(row_scales) @ A)
        self.b = np.where(is_dropped, 1, b / norms)
        self.columns = np.ones(len(self.c))  # the unit of each entry of x
        self.rows = np.ones(len(b))  # the factor by which each slack exceeds a distance

    def by_columns(self) -> Self:
        """Return the same problem, in units in which each column's largest entry is 1."""
        other = copy.copy(self)
        norms = abs(self.A).max(axis=0).toarray().ravel() if self.A.nnz else np.zeros(len(self.c))
        other.columns = 1 / np.where(norms > 0, norms, 1)
        return other

    def by_prices(self) -> Self | None:
        """Return the same problem, in which entries of huge price have small units, if any has."""
        prices = np.abs(self.c)
        usual = 10 * np.quantile(prices[prices > 0], 0.25, method="lower") if prices.any() else 0.0
        usual = min(usual, abs(self.P).max() or np.inf)
        if prices.max(initial=0) <= 100 * usual:
            return None
        other = copy.copy(self)
        other.columns = usual / np.maximum(prices, usual)
        norms = abs(self.A @ sparse.diags_array(other.columns)).max(axis=1).toarray().ravel()
        other.rows = rows = 1 / np.where(self.is_inequality & (norms > 0), norms, 1)
        other.A, other.b = sparse.csc_array(sparse.diags_array(rows) @ self.A), rows * self.b
        return other

    def balanced_at(self, x: Floats) -> Self | None:
        """Return the same problem, with each cone mapped onto itself so as to be round at x.

        cvxpy writes ‖v‖² ≤ t as ‖(1 − t, 2v)‖ ≤ 1 + t, and t ≤ log v as the cone (t, 1, v).
        Beside a large or tiny v, that 1 spoils the solve, so we trade it for a number of v's size.
        """
        dims, s, rows = self._data["dims"], self.b - self.A @ x, sparse.csr_array(self.A)
        turn = sparse.lil_array(sparse.eye_array(len(s)))
        for at in dims.zero + dims.nonneg + np.cumsum([0, *dims.soc])[:-1]:
            one, t = s[at : at + 2].sum(), s[at] - s[at + 1 : at + 2].sum()
            if min(one, t) > 0 and not np.any(rows[at : at + 2].sum(axis=0)):
                k = np.sqrt(t / one)
                turn[at : at + 2, at : at + 2] = (k + np.array([[1, -1], [-1, 1]]) / k) / 2
        first = dims.zero + dims.nonneg + sum(dims.soc) + sum(n * (n + 1) // 2 for n in dims.psd)
        for at in range(first, first + 3 * dims.exp, 3):
            if min(s[at + 1 : at + 3]) > 0:
                k = s[at + 2] / s[at + 1]
                block = np.array([[1, -np.log(k), 0], [0, 1, 0], [0, 0, 1 / k]])
                turn[at : at + 3, at : at + 3] = block * (k if self.is_constant[at + 1] else 1)
        if np.all(turn.diagonal() == 1):
            return None
        other = copy.copy(self)
        other.A, other.b = sparse.csc_array(turn @ self.A), turn @ self.b
        return other.by_columns()

    def refined(self, x: Floats, unit: float, setting: Any) -> Iterator[tuple[Finding | None, Any]]:
        """Yield what `solve` gives from x, and then from each answer, while that can help."""
        for n_done in range(3):
            found, x = self.solve(x, unit, setting)
            yield found, x
            if x is None:
                return
            last_unit, unit = unit, self.unit_at(x, unit)
            if n_done and unit > last_unit / 100:
                return

    def plain_ray(self) -> Floats | None:
        """Return an axis along which the objective falls for ever. Clarabel misses a tiny price."""
        rise = sparse.coo_array(self.A @ sparse.diags_array(-np.sign(self.c)))
        is_limit = np.where(self.is_inequality[rise.row], rise.data > 0, rise.data != 0)
        is_free = (self.c != 0) & (self.P.diagonal() == 0)
        is_free[rise.col[is_limit]] = False
        return -np.sign(self.c) * is_free if is_free.any() else None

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
            return self.unbounded(y, s, b / unit, setting), None
        x, slope = origin + y, c + self.P @ y
        if "Solved" not in str(raw.status):
            return None, x
        primal, dual = self.A @ y + s - b, slope + self.A.T @ z
        curvature = abs(self.P).max()
        newton = np.abs(slope[self.P.diagonal() > 0]).max() / curvature if curvature else 0.0
        # However short this step was, the optimum may be as far away as a constraint is, or a
        # cone's tip, or the point where the objective levels off.
        kinds = (s[kind & ~self.is_constant] for kind in (self.is_inequality, ~self.is_linear))
        room = max([newton, *(np.quantile(np.abs(slacks), 0.9) for slacks in kinds if len(slacks))])
        distances = np.maximum(np.abs(y), np.minimum(np.abs(x), unit))
        distances = np.maximum(distances, min(room, np.abs(x).max()) * np.minimum(self.columns, 1))
        error = abs(slope @ y + b @ z) + abs(primal) @ abs(z) + abs(dual) @ distances
        # Where the objective is flat to first order, x is known only to the root of its error.
        blur = min(np.sqrt(100 * error / curvature), 1e-3 * unit) if curvature else 0.0
        blur = max(blur, 1e-10 * np.abs(x).max(), 1e-7 * unit)
        # The solver leaves each slack times its multiplier tiny, and the larger of the two is real.
        is_slack = (
            self.is_inequality & ~self.is_constant & (np.array(raw.s) > 1e3 * np.array(raw.z))
        )
        slack = _typical((s / self.rows)[is_slack & (s / self.rows > blur)])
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
        options |= {"tol_infeas_rel": 1e-13, "max_step_fraction": step}
        A = sparse.csc_array(self.A @ sparse.diags_array(self.columns))
        data = self._data | {"P": P, "c": c, "A": A, "b": b}
        solve = partial(self._chain.solver.solve_via_data, data, False, False)
        return interruptibly(partial(solve, options))

    def _is_infeasible(self, b: Floats, z: Floats) -> bool:
        """z is in the dual cone, so a feasible x needs (Aᵀz)·x ≤ b·z. That must lie far too far."""
        terms = np.abs(b) @ np.abs(z)
        leak = np.abs(self.by_columns().columns * (self.A.T @ z)).max()
        reach = terms / np.abs(z).sum()
        noise = max(1e-9 * terms, 1e-12 * np.abs(self.b) @ abs(z))
        return bool(-b @ z > max(1e10 * leak * reach, noise))

    def unbounded(self, ray: Floats, s: Floats, b: Floats, setting: Any) -> Finding | None:
        """It takes a ray along which the objective falls, and a feasible point to start from."""
        size = np.abs(ray).max()
        fall = -self.c @ ray / (np.abs(self.c).max() * size or 1)
        bend = np.abs(self.P @ ray).max() / (abs(self.P).max() or 1)
        main = np.where(np.abs(ray) > 1e-6 * size, ray, 0)
        if main @ self.P @ main > 1e-8 * self.P.diagonal() @ main**2:
            return None  # it does curve, though only in entries of tiny units
        is_flat = bend <= 1e-7 * fall * size
        is_flat &= ray @ self.P @ ray <= 1e-14 * abs(self.P).max() * (ray @ ray)
        is_inside = np.abs(self.A @ ray + s).max(initial=0) <= 1e-10 * fall * size
        if self.has_far_bounds or not (is_flat and is_inside):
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
