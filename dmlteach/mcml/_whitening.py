"""Coordinates in which the scale of the data does not matter, and `optimality` in them."""

import numpy as np
from numpy.typing import ArrayLike

from dmlteach._support.validation import Floats, as_rows, as_symmetric

_EPSILON = float(np.finfo(np.float64).eps)
_TALL = 2000  # rows from which the SVD takes longer than `_compressed`


def whitening(X: Floats) -> Floats:
    """Return T (d × rank) whose columns span the covariance's range, with X·T of covariance I.

    A direction is left out only if its spread is no more than rounding. Pass X as it was given:
    how coarsely its values were rounded shows in their size, which centring hides.
    """
    high, low = X.max(axis=0), X.min(axis=0)
    rounding = 4 * _EPSILON * np.maximum(high, -low)
    standard = X - X.mean(axis=0)
    standard -= standard.mean(axis=0)  # far from zero, the first mean is itself rounded
    spread = np.sqrt(np.mean(standard**2, axis=0))
    varies = (high - low > 4 * rounding) & (spread > 0)
    if not varies.any():
        return np.zeros((X.shape[1], 1))
    if not varies.all():
        standard, spread, rounding = standard[:, varies], spread[varies], rounding[varies]
    # Standardise first, or a column in small units would pass for a constant one.
    standard /= spread
    standard /= np.sqrt(len(X))
    if len(X) > max(_TALL, X.shape[1]):
        standard = _compressed(standard)
    spread, rounding = spread[:, None], rounding[:, None]
    _, sizes, Vt = np.linalg.svd(standard, full_matrices=False)
    noise = np.linalg.norm(Vt.T * rounding / spread, axis=0)
    kept = sizes > np.clip(noise, 1e-13 * sizes[0], 0.5)
    V = Vt[kept].T
    T = V / spread / sizes[kept]
    if V.shape[1] < len(V):
        # Of the many T that map these rows alike, take the shortest, unless rounding spoils it.
        basis = np.linalg.qr(V * spread).Q
        shortest = basis @ (basis.T @ T)
        if np.abs(standard @ (spread * (shortest - T))).max() < 1e-9:
            T = shortest
    full = np.zeros((X.shape[1], T.shape[1]))
    full[varies] = T
    return full


def _compressed(X: Floats) -> Floats:
    """Return a square matrix with the singular values and right singular vectors of a tall X."""
    values, V = np.linalg.eigh(X.T @ X)
    # XᵀX keeps only half the digits, so the faint directions are measured again from the rows.
    n_faint = int(np.sum(values < 1e-6 * values[-1]))
    faint, gram = X @ V[:, :n_faint], np.diag(values)
    gram[:n_faint] = faint.T @ X @ V
    gram[:n_faint, :n_faint] = faint.T @ faint
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    values, axes = np.linalg.eigh(gram / lengths / lengths[:, None], "U")
    return (axes * np.sqrt(np.maximum(values, 0))).T * lengths @ V.T


def residual(A: Floats, G: Floats, T: Floats) -> float:
    return float(max(abs(np.vdot(G, A)), -np.linalg.eigvalsh(T.T @ G @ T)[0]))


def optimality(A: ArrayLike, G: ArrayLike, X: ArrayLike) -> float:
    """Return how far the PSD matrix A, at which J has the gradient G, is from optimal.

    A is optimal exactly when G is PSD and ⟨G, A⟩ = 0. The result is the larger of the magnitude of
    ⟨G, A⟩ and minus the least eigenvalue of G. That eigenvalue is taken in coordinates that
    whiten X, so the units of the features do not matter.

    It is a residual, like the length of a gradient, and not a certificate: where the optimal A is
    very large, it can be tiny while J is far from its least. For a proven bound, see `dual`.

    Examples
    --------
    >>> from dmlteach.mcml import criterion
    >>> X, y, A = [[0], [2], [1], [3]], ["a", "a", "b", "b"], [[0.0]]
    >>> optimality(A, criterion(A, X, y)[1], X)  # interleaved classes: nothing beats A = 0
    0.0
    """
    X = as_rows("X", X)
    d = X.shape[1]
    return residual(as_symmetric("A", A, d), as_symmetric("G", G, d), whitening(X))
