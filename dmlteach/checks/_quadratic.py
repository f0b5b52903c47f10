"""Problems for `models.qp`: ordinary ones, and the kinds on which solvers go wrong."""

from typing import Any

import numpy as np
from scipy import sparse


def draw(rng: Any, size: int) -> dict[str, Any]:
    """Draw a QP around a known optimum, and then make it degenerate, badly scaled or unsolvable."""
    n, m = size + 1, 2 * size
    root = rng.normal(
        size=(rng.choice([n, n, 1, 0]), n)
    )  # of full or low rank, or a linear programme
    P, A = root.T @ root, np.vstack([rng.normal(size=(m, n)), np.eye(n)])
    x = rng.normal(size=n)
    # Each row is at its lower bound, slack, at its upper bound, or an equality.
    side = np.r_[rng.choice([-1, 0, 0, 1, 2], m), np.zeros(n)]
    lower = A @ x - rng.uniform(0.5, 2, m + n) * ((side == 0) | (side == 1))
    upper = A @ x + rng.uniform(0.5, 2, m + n) * (side <= 0)
    lower[:m][(side[:m] == 1) & (rng.uniform(size=m) < 0.5)] = -np.inf
    upper[:m][(side[:m] == -1) & (rng.uniform(size=m) < 0.5)] = np.inf
    dual = side * rng.uniform(0.5, 2, m + n)
    kind = rng.choice(8)
    if kind == 0:  # degenerate: a repeated row, and active rows whose dual is 0
        A[1], lower[1], upper[1] = A[0], lower[0], upper[0]
        dual[1::2] = 0
    q = -P @ x - A.T @ dual
    if kind == 1:  # rows and variables in many units
        rows, columns = 10 ** rng.uniform(-2, 2, m + n), 10 ** rng.uniform(-1.5, 1.5, n)
        P, q = P * columns * columns[:, None], q * columns
        A, lower, upper = A * rows[:, None] * columns, lower * rows, upper * rows
    elif kind == 2:  # far from the origin
        shift = rng.normal(0, 100, n)
        q, lower, upper = q - P @ shift, lower + A @ shift, upper + A @ shift
    elif kind == 3:  # infeasible: two rows contradict each other
        A[1], (lower[0], upper[0]), (lower[1], upper[1]) = A[0], (1, np.inf), (-np.inf, 0)
    elif kind == 4:  # unbounded: the first variable is free to grow, which lowers the objective
        lower[:m], upper[:m] = lower[:m] - A[:m, 0] * x[0], upper[:m] - A[:m, 0] * x[0]
        P[0], P[:, 0], A[:m, 0], upper[m], q[0] = 0, 0, 0, np.inf, -1
    return {"P": (P + P.T) / 2, "q": q, "A": A, "l": lower, "u": upper}


def as_psd(P: Any) -> Any:
    """Check that P is PSD, and return it marked so. cvxpy's own test can fail at low rank."""
    import cvxpy as cp

    P = sparse.csr_array(P, dtype=np.float64)
    if abs(P - P.T).max() > 1e-9 * abs(P).max():
        raise ValueError("P must be symmetric. If it is the upper triangle, pass the whole matrix.")
    _, parts = sparse.csgraph.connected_components(P, directed=False)
    sizes = np.bincount(parts)
    if sizes.max() > 5000:
        raise ValueError("P couples over 5,000 variables. Check on a smaller problem.")
    blocks = (P[parts == part][:, parts == part] for part in np.flatnonzero(sizes > 1))
    least = min([P.diagonal().min(), *(np.linalg.eigvalsh(B.toarray())[0] for B in blocks)])
    if least < -1e-9 * abs(P).max():
        raise ValueError(f"P must be positive semidefinite, but has the eigenvalue {least:.3g}.")
    return cp.psd_wrap(P)
