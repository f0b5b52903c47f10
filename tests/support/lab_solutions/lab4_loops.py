"""Lab 4 with a loop over the anchors, and Newton steps that are halved until J falls."""

import numpy as np
from scipy.optimize import minimize


def neighbor_sets(Y, labels, X, y, beta):
    same, other = np.zeros((2, len(Y), len(X)), dtype=bool)
    k = max(1, round(beta * len(X)))
    for i, anchor in enumerate(Y):
        order = np.argsort(np.linalg.norm(X - anchor, axis=1))
        same[i, order[y[order] == labels[i]][:k]] = True
        other[i, order[y[order] != labels[i]][:k]] = True
    return same, other


def criterion(M, Y, X, same, other):
    J, G, p = 0, np.zeros_like(M), np.zeros(same.shape)
    for i, seen in enumerate(same | other):
        delta = Y[i] - X[seen]
        d2, p0 = np.sum(delta @ M * delta, axis=1), same[i, seen] / same[i].sum()
        weights = np.exp(d2.min() - d2)
        p[i, seen] = weights / weights.sum()
        J += p0 @ d2 + np.log(weights.sum()) - d2.min()
        G += delta.T @ ((p0 - p[i, seen])[:, None] * delta)
    return J / len(Y), G / len(Y), p


def anchor_gradient(M, X, same, p):
    ideal = np.array([X[classmates].mean(axis=0) for classmates in same])
    return 2 * (p @ X - ideal) @ M / len(p)


def anchor_hessians(M, X, p):
    V = [X.T @ (row[:, None] * X) - np.outer(row @ X, row @ X) for row in p]
    return np.array([4 * M @ V_i @ M / len(p) for V_i in V])


def mcmlc(Y, X, same, other, n_steps, move):
    d = X.shape[1]

    def objective(vector):
        L, moved = vector[: d * d].reshape(d, d), vector[d * d :].reshape(-1, d)
        J, G, p = criterion(L.T @ L, moved, X, same, other)
        G_Y = anchor_gradient(L.T @ L, X, same, p) * move
        return J, np.concatenate([(L @ (G + G.T)).ravel(), G_Y.ravel()])

    options = {"maxiter": n_steps, "ftol": 0, "gtol": 1e-9}
    end = minimize(objective, np.append(np.eye(d), Y), jac=True, method="L-BFGS-B", options=options)
    L = end.x[: d * d].reshape(d, d)
    return L.T @ L, end.x[d * d :].reshape(-1, d)


def classify(M, references, labels, queries):
    return [labels[np.argmin([(x - r) @ M @ (x - r) for r in references])] for x in queries]


def place_anchors(M, Y, X, same, other):
    path = [Y]
    while len(path) <= 30:
        Y = path[-1].copy()
        p = criterion(M, Y, X, same, other)[2]
        gradient, hessians = anchor_gradient(M, X, same, p), anchor_hessians(M, X, p)
        if np.abs(gradient).max() < 1e-6:
            break
        for i in range(len(Y)):
            step = np.linalg.inv(hessians[i] + 1e-10 * M) @ gradient[i]
            rows = X, same[[i]], other[[i]]
            before = criterion(M, Y[[i]], *rows)[0]
            while criterion(M, Y[[i]] - step, *rows)[0] > before:
                step = step / 2
            Y[i] -= step
        path.append(Y)
    return path
