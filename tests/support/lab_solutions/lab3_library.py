"""Lab 3 with SciPy, whose root finder is asked for ten decimals."""

import numpy as np
from scipy import linalg, optimize, special


def criterion(M, X, y):
    q = np.einsum("ia,ia->i", X @ M, X)
    scores = 2 * X @ M @ X.T - q  # the rest of −d² cancels
    p0 = np.equal.outer(y, y) * (1 - np.eye(len(y)))
    p0 /= p0.sum(axis=1, keepdims=True)
    log_p = special.log_softmax(np.where(np.eye(len(y)), -1e300, scores), axis=1)
    R = (p0 - np.exp(log_p)) / len(y)
    return -np.sum(p0 * log_p) / len(y), X.T @ (np.diag(R.sum(axis=0)) - R - R.T) @ X


def project(S, tau):
    s, U = linalg.eigh((S + S.T) / 2)

    def excess(theta):
        return np.maximum(s - theta, 0).sum() - tau

    theta = optimize.brentq(excess, 0, s[-1], xtol=1e-10) if excess(0) > 0 else 0
    return (U * (s - theta).clip(0)) @ U.T


def descend(X, y, tau, n_steps):
    path, eta = np.zeros((n_steps + 1, X.shape[1], X.shape[1])), 1.0
    J, G = criterion(path[0], X, y)
    for step, M in enumerate(path[:-1]):
        eta = 2 * min(2 * eta, 999_999)
        for _ in range(200):
            eta /= 2
            path[step + 1] = project(M - eta * G, tau)
            move, (J_new, G_new) = path[step + 1] - M, criterion(path[step + 1], X, y)
            if J_new <= J + np.vdot(G + move / (2 * eta), move) + 1e-12:
                break
        J, G = J_new, G_new
    return path


def ranks(M):
    values = linalg.svdvals(M)
    most = np.searchsorted(np.cumsum(values) / values.sum(), 0.9) + 1
    return np.linalg.matrix_rank(M, tol=1e-8 * values[0]), most


def distance_bound(M, G, tau):
    return float(np.vdot(G, M) + tau * max(0, linalg.eigvalsh(-G)[-1]))
