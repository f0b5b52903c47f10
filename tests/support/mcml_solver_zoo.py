"""MCML solvers as people write them, right and wrong. They share no code with dmlteach."""

from functools import partial

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize


def same_class(y):
    return (y[:, None] == y) - np.eye(len(y))


def by_row(same):
    return same / same.sum(axis=1, keepdims=True).clip(1)


def make_criterion(X, y, target=by_row, sees_itself=False, weigh_rows=False, penalty=0.0):
    """Return the function A -> (J, gradient). Each option is a way to get it wrong."""
    n, d = X.shape
    differences = X[:, None] - X
    outer = np.einsum("ija,ijb->ijab", differences, differences).reshape(n * n, d * d)
    has_classmates = same_class(y).any(axis=1)
    p0 = target(same_class(y)) * has_classmates[:, None]
    weight = p0.sum(axis=1) if weigh_rows else 1.0 * has_classmates
    barred = 0 if sees_itself else np.diag(np.full(n, np.inf))

    def criterion(A):
        distances = (outer @ A.ravel()).reshape(n, n)
        nearest = (distances + barred).min(axis=1)
        kernel = np.exp(nearest[:, None] - distances - barred)
        totals = kernel.sum(axis=1)
        J = np.vdot(p0, distances) + weight @ (np.log(totals) - nearest)
        G = (p0 - (weight / totals)[:, None] * kernel).ravel() @ outer
        return J / n + penalty * np.trace(A), G.reshape(d, d) / n + penalty * np.eye(d)

    return criterion


def project(A, floor=0.0):
    values, vectors = np.linalg.eigh(A)
    return vectors * values.clip(floor) @ vectors.T


def project_by_rows(A):
    values, vectors = np.linalg.eigh(A)
    return vectors.T * values.clip(0) @ vectors


def projected_gradient(X, y, steps=400, project=project, bend=lambda G: G, **options):
    criterion = make_criterion(X, y, **options)
    A, step = np.eye(X.shape[1]), 1.0
    J, G = criterion(A)
    for _ in range(steps):
        while (trial := criterion(B := project(A - step * bend(G))))[0] > J and step > 1e-9:
            step /= 2
        if J - trial[0] < 1e-12:
            break
        A, (J, G), step = B, trial, 1.5 * step
    return A


def fixed_steps(X, y, steps, step):
    criterion, A = make_criterion(X, y), np.eye(X.shape[1])
    for _ in range(steps):
        A = project(A - step * criterion(A)[1])
    return A


def iterates(X, y, steps):
    criterion, A, step = make_criterion(X, y), np.eye(X.shape[1]), 1.0
    J, G = criterion(A)
    for _ in range(steps):
        while (trial := criterion(B := project(A - step * G)))[0] > J and step > 1e-9:
            step /= 2
        A, (J, G), step = B, trial, 1.5 * step
        yield A


def capped_rank(X, y):
    values, vectors = np.linalg.eigh(bfgs(X, y))
    return vectors[:, -3:] * values[-3:] @ vectors[:, -3:].T


def factor(X, y, **options):
    criterion, d = make_criterion(X, y, **options), X.shape[1]

    def in_L(flat):
        L = flat.reshape(d, d)
        J, G = criterion(L.T @ L)
        return J, 2 * (L @ G).ravel()

    start = np.eye(d) + np.random.default_rng(0).normal(0, 0.1, (d, d))
    return minimize(in_L, start.ravel(), jac=True, method="BFGS").x.reshape(d, d)


def bfgs(X, y, **options):
    L = factor(X, y, **options)
    return L.T @ L


def with_scs(X, y):
    n, d = X.shape
    A, p0, terms = cp.Variable((d, d), PSD=True), by_row(same_class(y)), []
    for i in range(n):
        differences = np.delete(X, i, axis=0) - X[i]
        distances = cp.sum(cp.multiply(differences @ A, differences), axis=1)
        terms.append(np.delete(p0[i], i) @ distances + cp.log_sum_exp(-distances))
    cp.Problem(cp.Minimize(sum(terms) / n)).solve(cp.SCS)
    return A.value


def skewed(X, y):
    A = bfgs(X, y)
    return np.triu(A) + np.triu(A, 1)


def with_self(same):
    return by_row(same + np.eye(len(same)))


RIGHT = {"projected gradient": projected_gradient, "SciPy's BFGS": bfgs}

# Each solver, and the only diagnosis that is true of it. None: the checker has no name for it.
WRONG = {
    "upper triangle": (skewed, "asymmetric"),
    "no projection": (partial(projected_gradient, steps=50, project=lambda A: A), "indefinite"),
    "a little indefinite": (lambda X, y: bfgs(X, y) - 0.002 * np.eye(X.shape[1]), "indefinite"),
    "self in p": (partial(bfgs, sees_itself=True), "own-neighbor"),
    "self in p0": (partial(bfgs, target=with_self), "own-neighbor"),
    "self in both": (
        partial(projected_gradient, target=with_self, sees_itself=True),
        "own-neighbor",
    ),
    "p0 of ones": (partial(projected_gradient, target=lambda same: same), "p0-not-normalized"),
    "p0 of ones in the KL form": (
        partial(bfgs, target=lambda same: same, weigh_rows=True),
        "p0-not-normalized",
    ),
    "returns L": (factor, "factor-returned"),
    "returns L transposed": (lambda X, y: factor(X, y).T, "factor-returned"),
    "three steps": (partial(projected_gradient, steps=3), None),
    "thirty iterates": (partial(iterates, steps=30), "stopped-early"),
    "rank 3 at most": (capped_rank, None),
    "NaN on a class of one": (lambda X, y: bfgs(X, y) / same_class(y).any(axis=1).all(), None),
    "no last column": (lambda X, y: bfgs(X * (1 - np.eye(X.shape[1])[-1]), y), "column-dropped"),
    "identity": (lambda X, y: np.eye(X.shape[1]), None),
    "zeros": (lambda X, y: np.zeros((X.shape[1],) * 2), None),
    "doubled": (lambda X, y: 2 * bfgs(X, y), "answer-factor"),
    "5% short": (lambda X, y: 0.95 * bfgs(X, y), "answer-factor"),
    "diagonal": (partial(projected_gradient, bend=lambda G: np.diag(np.diag(G))), None),
    "clips entries too": (
        partial(projected_gradient, project=lambda A: project(A.clip(0))),
        None,
    ),
    "eigenvectors as rows": (partial(projected_gradient, project=project_by_rows), None),
    "eigenvalues floored": (
        partial(projected_gradient, project=partial(project, floor=1e-3)),
        None,
    ),
    "long fixed steps": (partial(fixed_steps, steps=200, step=1.0), None),
    "uphill": (partial(projected_gradient, bend=np.negative), None),
    "trace penalty": (partial(bfgs, penalty=0.01), None),
    "L L^T for L^T L": (lambda X, y: (L := factor(X, y)) @ L.T, None),
    "assumes sorted labels": (lambda X, y: bfgs(X, np.sort(y)), None),
    "assumes equal classes": (
        partial(bfgs, target=lambda same: same / same.sum(axis=1).max()),
        None,
    ),
}
