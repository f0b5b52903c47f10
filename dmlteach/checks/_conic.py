"""A problem in the form that Clarabel solves, and the same problem in other units.

cvxpy puts every problem in one form:  minimise ½xᵀPx + cᵀx  subject to  b − Ax in a cone.
The rows are the equalities, the inequalities, and then the second-order, semidefinite, exponential
and power cones, in that order.
"""

import copy
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dmlteach._support.threads import interruptibly
from dmlteach._support.validation import Floats

NO_BOUND = 1e19  # solvers write 1e20 or 1e30 for a bound that is absent
_FAR = 1e13  # a more distant bound would spoil the solve: it is left out, and checked afterwards
_RAY_ACCURACY = 1e-13  # for certificates: Clarabel's default may call feasible problems infeasible
_USUAL_PRICE = 10  # a price |c_j| above this multiple of their lower quartile is scaled down


class Setting(NamedTuple):
    step: float  # the share of the way to the cone's boundary that Clarabel may go
    accuracy: float


class Conic:
    """The problem with each linear row divided by its largest coefficient."""

    def __init__(self, problem: Any) -> None:
        import cvxpy as cp

        self._data, self._chain, self._inverse = problem.get_problem_data(
            cp.CLARABEL, solver_opts={}
        )
        A, b, self.dims = sparse.csr_array(self._data["A"]), self._data["b"], self._data["dims"]
        self.c = self._data["c"]
        self.P = sparse.csc_array(self._data.get("P", (len(self.c),) * 2))
        place = np.arange(len(b))
        self.is_linear = place < self.dims.zero + self.dims.nonneg
        self.is_inequality = self.is_linear & (place >= self.dims.zero)
        self.has_impossible_bound = bool(np.any(b[self.is_inequality] == -np.inf))
        norms = _largest(A, axis=1)
        self.is_constant = norms == 0
        norms = np.where(self.is_linear & (norms > 0), norms, 1)
        is_dropped = self.is_inequality & ((b >= NO_BOUND) | (b > _FAR * norms))
        self.has_far_bounds = bool(np.any(is_dropped & (b < NO_BOUND)))
        self.is_constant |= is_dropped
        self._rows = sparse.diags_array(np.where(is_dropped, 0, 1 / norms))  # from cvxpy's to ours
        self.A, self.b = sparse.csc_array(self._rows @ A), np.where(is_dropped, 1, b / norms)
        self._norms = np.where(is_dropped, 1, norms)
        self.columns = np.ones(len(self.c))  # the unit of each entry of x

    def by_columns(self) -> Self:
        """Return the same problem, in units in which each column's largest entry is 1."""
        other, norms = copy.copy(self), _largest(self.A, axis=0)
        other.columns = 1 / np.where(norms > 0, norms, 1)
        return other

    def by_columns_first(self) -> Self:
        """Return the same problem, with its columns scaled to 1 before its rows are."""
        given = self._mapped(sparse.diags_array(self._norms))
        # Leave bounds out of the column norms, since a bound's coefficient is 1 in any units.
        is_bound = self.is_linear & (np.diff(sparse.csr_array(given.A).indptr) == 1)
        norms = _largest(sparse.diags_array(1.0 * ~is_bound) @ given.A, axis=0)
        given.columns = 1 / np.where(norms > 0, norms, 1)
        norms = _largest(given.A @ sparse.diags_array(given.columns), axis=1)
        rows = 1 / np.where(self.is_linear & (norms > 0), norms, 1)
        return given._mapped(sparse.diags_array(rows))

    def by_prices(self) -> Self:
        """Return the same problem, with smaller units for the entries x_j whose |c_j| is huge."""
        prices, other = np.abs(self.c), copy.copy(self)
        if prices.any():
            usual = _USUAL_PRICE * np.quantile(prices[prices > 0], 0.25, method="lower")
            usual = min(usual, abs(self.P).max() or np.inf)
            other.columns = usual / np.maximum(prices, usual)
        norms = _largest(self.A @ sparse.diags_array(other.columns), axis=1)
        rows = 1 / np.where(self.is_inequality & (norms > 0), norms, 1)
        return other._mapped(sparse.diags_array(rows))

    def balanced_at(self, x: Floats) -> Self | None:
        """Return the same problem, with each cone mapped onto itself so as to be well scaled at x.

        cvxpy writes ‖v‖² ≤ t as ‖(1 − t, 2v)‖ ≤ 1 + t, and t ≤ log v as the cone (t, 1, v).
        Beside a large or tiny v, that 1 spoils the solve, so we trade it for a number of v's size.
        Without such cones, return None.
        """
        dims, s, rows = self.dims, self.b - self.A @ x, sparse.csr_array(self.A)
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
        return None if np.all(turn.diagonal() == 1) else self._mapped(turn).by_columns()

    def _mapped(self, rows: Any) -> Self:
        """Return a copy in which A and b are multiplied on the left by the matrix ``rows``."""
        other = copy.copy(self)
        other.A, other.b = sparse.csc_array(rows @ self.A), rows @ self.b
        other._rows = rows @ self._rows
        return other

    def call(self, P: Any, c: Floats, b: Floats, setting: Setting) -> Any:
        """Return Clarabel's raw answer for these data, whose x is in the units of `columns`."""
        options = dict.fromkeys(("tol_feas", "tol_gap_abs", "tol_gap_rel"), setting.accuracy)
        options |= {"tol_infeas_rel": _RAY_ACCURACY, "max_step_fraction": setting.step}
        A = sparse.csc_array(self.A @ sparse.diags_array(self.columns))
        data = self._data | {"P": P, "c": c, "A": A, "b": b}
        return interruptibly(
            partial(self._chain.solver.solve_via_data, data, False, False, options)
        )

    def in_cvxpys_terms(self, x: Floats, z: Floats) -> Any:
        """Return cvxpy's Solution for the point x and the duals z."""
        raw = {"x": x, "z": self._rows.T @ z, "obj_val": (self.c + self.P @ x / 2) @ x}
        solved = SimpleNamespace(**raw, status="Solved", solve_time=0, iterations=0)
        return self._chain.invert(solved, self._inverse)


def _largest(A: Any, axis: int) -> Floats:
    return abs(A).max(axis=axis).toarray().ravel() if A.nnz else np.zeros(A.shape[1 - axis])
