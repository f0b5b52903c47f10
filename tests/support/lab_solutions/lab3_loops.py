"""Lab 3 from the differences themselves, with a bisection that stops at ten digits."""

import numpy as np


def criterion(M, X, y):
    delta = X[:, None] - X
    d2 = np.sum(delta @ M * delta, axis=2)
    p0 = (y[:, None] == y) - np.eye(len(y))
    p0 /= p0.sum(axis=1)[:, None]
    far = d2 + np.diag(np.full(len(y), np.inf))
    nearest = far.min(axis=1)
    weights = np.exp(nearest[:, None] - far)
    J = np.mean(np.sum(p0 * d2, axis=1) + np.log(weights.sum(axis=1)) - nearest)
    flat, R = delta.reshape(-1, X.shape[1]), p0 - weights / weights.sum(axis=1)[:, None]
    return J, flat.T @ (R.reshape(-1, 1) * flat) / len(y)


def project(S, tau):
    s, U = np.linalg.eigh(S)
    low, high = 0.0, s.max() if np.maximum(s, 0).sum() > tau else 0.0
    while high - low > 1e-10 * s.max() > 0:
        middle = (low + high) / 2
        low, high = (middle, high) if np.maximum(s - middle, 0).sum() > tau else (low, middle)
    return U @ np.diag(np.maximum(s - (low + high) / 2, 0)) @ U.T


def descend(X, y, tau, n_steps):
    path, eta = [np.zeros((X.shape[1],) * 2)], 1
    J, G = criterion(path[0], X, y)
    while len(path) <= n_steps:
        eta = 2 * eta if 2 * eta < 1e6 else eta
        while True:
            M = project(path[-1] - eta * G, tau)
            move, new = M - path[-1], criterion(M, X, y)
            if new[0] - J <= np.trace(G @ move) + np.linalg.norm(move) ** 2 / 2 / eta + 1e-12:
                break
            eta *= 0.5
        path.append(M)
        J, G = new
    return path


def ranks(M):
    values = sorted(np.linalg.eigvals(M).real, reverse=True)
    most = next(m for m in range(len(M) + 1) if sum(values[:m]) >= 0.9 * np.trace(M))
    return [sum(value > 1e-8 * values[0] for value in values), most]


def distance_bound(M, G, tau):
    corners = [0 * M] + [tau * np.outer(u, u) for u in np.linalg.eigh(G)[1].T]
    return max(np.trace(G @ (M - N)) for N in corners)
