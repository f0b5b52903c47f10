"""Problem (2) as the paper writes it, handed to cvxpy."""

import numpy as np

from dmlteach._support.oracle import solve_with_clarabel
from dmlteach.tpdml.phase2 import Certificate, Matrix, certify

_MAX_ENTRIES = 2_500_000  # beyond this Clarabel takes minutes


def check_size(T: int, m: int) -> None:
    if T * (m + 10) > _MAX_ENTRIES:
        raise ValueError(
            f"{T:,} triplets are too many for solver='cvxpy': the limit is "
            f"{_MAX_ENTRIES // (m + 10):,} for a Z of width {m}, and less for a wider one. "
            "Use solver='auto'."
        )


def solve_with_cvxpy(Z: Matrix, C: float, tol: float) -> Certificate:
    check_size(*Z.shape)
    import cvxpy as cp

    Z = np.asarray(Z)
    w = cp.Variable(Z.shape[1], nonneg=True)
    xi = cp.Variable(len(Z), nonneg=True)
    margins = Z @ w >= 1 - xi
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins])
    accuracy = min(1e-8, max(tol / 100, 1e-12))
    advice = "Scale the features to [0, 1], or use solver='auto'."
    solve_with_clarabel(problem, advice, tol_gap_rel=accuracy, tol_gap_abs=accuracy * min(C, 1))
    weights, alpha = np.maximum(np.asarray(w.value), 0), np.clip(margins.dual_value, 0, C)
    return certify(C, weights, alpha, 1 - Z @ weights, alpha @ Z)
