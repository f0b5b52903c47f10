"""The course's convex problems as cvxpy models for `check_solver`. Copy one, and change it.

Each model has two attributes. ``model.problems`` is a function ``(rng, size)`` that draws inputs,
and ``model.from_data(X, y, **parameters)`` returns the inputs of the problem that the learner of
that name, with those parameters, would solve. Pairs and triplets are row numbers, from 0.
`qp` has no learner, and so has only ``problems``.

Examples
--------
>>> from dmlteach.datasets import load
>>> inputs = lmnn.from_data(*load("iris"), n_neighbors=3)
>>> list(inputs), inputs["targets"].shape
(['X', 'y', 'targets', 'mu', 'trace_penalty'], (450, 2))
"""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import issparse

from dmlteach._support.validation import Floats, Indices
from dmlteach.checks import _posing, _quadratic
from dmlteach.checks.mcml.model import criterion
from dmlteach.checks.tpdml.model import tpdml

__all__ = ["distances", "dml_eig", "itml", "lmnn", "mcml", "mcmla", "mcmlc", "qp", "scml", "tpdml"]

Model = tuple[cp.Problem, Any]


def distances(X: Floats, pairs: Indices, M: Any) -> cp.Expression:
    """Return the squared distance under M within each pair of rows. It is linear in M."""
    delta = X[pairs[:, 0]] - X[pairs[:, 1]]
    return cp.sum(cp.multiply(delta @ M, delta), axis=1)


def mcml(X: Floats, y: Indices) -> Model:
    """MCML, in which each row is an anchor that looks at all the others. The solver returns A."""
    same = y[:, None] == y
    return mcmla(X, X, same & ~np.eye(len(y), dtype=bool), ~same)


def mcmla(X: Floats, Y: Floats, same: Any, other: Any) -> Model:
    """MCMLA. The solver returns A.

    ``same[i, j]`` says whether the anchor Y[i] has X[j] as a same-class neighbour, and
    ``other[i, j]`` whether it has it as an other-class neighbour.
    """
    A = cp.Variable((X.shape[1],) * 2, PSD=True)
    return cp.Problem(cp.Minimize(_criterion(A, Y @ A, X, same, other))), A


def mcmlc(X: Floats, Y: Floats, same: Any, other: Any, s: float, logdet_penalty: float) -> Model:
    """MCMLC with A held near s·I, and each prototype tethered to its start Y[i].

    The solver returns A and U, which is the moved prototypes times A. The problem is convex in
    these two.
    """
    d = X.shape[1]
    A, U = cp.Variable((d, d), PSD=True), cp.Variable(Y.shape)
    divergence = cp.trace(A / s) - cp.log_det(A / s) - d
    tether = cp.matrix_frac((U - Y @ A).T, A) / len(Y)
    cost = _criterion(A, U, X, same, other) + logdet_penalty * (divergence / d + tether)
    return cp.Problem(cp.Minimize(cost)), [A, U]


def _criterion(A: Any, U: Any, X: Floats, same: Any, other: Any) -> cp.Expression:
    p0 = same / same.sum(axis=1).clip(1)[:, None] / same.any(axis=1).sum()
    return criterion(A, U, X, same | other, p0, p0.sum(axis=1))


def lmnn(X: Floats, y: Indices, targets: Indices, mu: float, trace_penalty: float) -> Model:
    """LMNN, with the pairs (i, j) of each row and its target neighbours. The solver returns M."""
    M = cp.Variable((X.shape[1],) * 2, PSD=True)
    triplets = np.array([(i, j, l) for i, j in targets for l in np.flatnonzero(y != y[i])])
    pull = cp.sum(distances(X, targets, M)) + trace_penalty * cp.trace(M)
    push = cp.sum(cp.pos(1 + distances(X, triplets[:, :2], M) - distances(X, triplets[:, ::2], M)))
    return cp.Problem(cp.Minimize((1 - mu) * pull + mu * push)), M


def itml(X: Floats, similar: Indices, dissimilar: Indices, bounds: Any, gamma: float) -> Model:
    """ITML, with the ``bounds`` (u, ℓ). The solver returns M, and not the slacks r."""
    M = cp.Variable((X.shape[1],) * 2, PSD=True)
    cost, constraints = cp.trace(M) - cp.log_det(M) - X.shape[1], []
    for pairs, bound, sign in [(similar, bounds[0], 1), (dissimilar, bounds[1], -1)]:
        # The slacks span many powers of ten, so each is counted in units of its value at M = I.
        ratios = distances(X, pairs, np.eye(X.shape[1])).value / bound
        unit, r = np.maximum(ratios**sign, 1) ** sign, cp.Variable(len(pairs))
        cost += gamma * cp.sum(cp.multiply(unit, r) - cp.log(r) - np.log(unit) - 1)
        constraints.append(sign * distances(X, pairs, M) / (bound * unit) <= sign * r)
    return cp.Problem(cp.Minimize(cost), constraints), M


def dml_eig(X: Floats, similar: Indices, dissimilar: Indices, trace_penalty: float) -> Model:
    """DML-eig, which maximises the least distance between classes. The solver returns M."""
    M = cp.Variable((X.shape[1],) * 2, PSD=True)
    spent = cp.sum(distances(X, similar, M)) + trace_penalty * cp.trace(M)
    return cp.Problem(cp.Maximize(cp.min(distances(X, dissimilar, M))), [spent <= 1]), M


def scml(X: Floats, triplets: Indices, basis: Floats, beta: float) -> Model:
    """SCML. The solver returns a weight for each row of ``basis``."""
    w, (x_i, x_j, x_l) = cp.Variable(len(basis), nonneg=True), (X @ basis.T)[triplets.T]
    Z = (x_i - x_l) ** 2 - (x_i - x_j) ** 2
    return cp.Problem(cp.Minimize(cp.mean(cp.pos(1 - Z @ w)) + beta * cp.sum(w))), w


def qp(P: Any, q: Floats, A: Any, l: Floats, u: Floats) -> Model:
    """Minimise xᵀPx/2 + qᵀx subject to l ≤ Ax ≤ u, as OSQP writes it. The solver returns x.

    P and A may be sparse, and P is the whole symmetric matrix. A bound may be infinite.
    """
    q, l, u = (np.asarray(vector, dtype=np.float64) for vector in (q, l, u))
    A = A if issparse(A) else np.asarray(A)  # cvxpy would read nested lists transposed
    x = cp.Variable(len(q))
    cost = cp.quad_form(x, _quadratic.as_psd(P)) / 2 + q @ x
    return cp.Problem(cp.Minimize(cost), [l <= A @ x, A @ x <= u] if len(l) else []), x


vars(qp)["problems"] = _quadratic.draw
for _model in (tpdml, mcml, mcmla, mcmlc, lmnn, itml, dml_eig, scml):
    vars(_model).update(_posing.attributes(_model))
