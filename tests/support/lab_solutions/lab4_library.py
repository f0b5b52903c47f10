"""Lab 4 with SciPy, and Newton steps whose length is the best of a fixed list."""

import numpy as np
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist


def neighbor_sets(Y, labels, X, y, beta):
    k, own = max(1, round(beta * len(X))), np.equal.outer(labels, y)
    ranks = [stats.rankdata(cdist(Y, X) + 1e6 * ~kind, axis=1) for kind in (own, ~own)]
    return own & (ranks[0] <= k), ~own & (ranks[1] <= k)


def terms(M, Y, X, same, other):
    """Return each anchor's term of J, and p."""
    scores = 2 * Y @ M @ X.T - np.sum(X @ M * X, axis=1)  # the rest of −d² cancels
    log_p = special.log_softmax(np.where(same | other, scores, -np.inf), axis=-1)
    return -np.where(same, log_p, 0).sum(axis=-1) / same.sum(axis=1), np.exp(log_p)


def criterion(M, Y, X, same, other):
    J, p = terms(M, Y, X, same, other)
    R = (same / same.sum(axis=1, keepdims=True) - p) / len(Y)
    return J.mean(), X.T * R.sum(axis=0) @ X - Y.T @ R @ X - X.T @ R.T @ Y, p


def anchor_gradient(M, X, same, p):
    return np.einsum("ij,ja->ia", p - same / same.sum(axis=1)[:, None], X @ M) * 2 / len(p)


def anchor_hessians(M, X, p):
    centred = (X - (p @ X)[:, None]) @ M
    return 4 / len(p) * np.swapaxes(centred * p[:, :, None], 1, 2) @ centred


def mcmlc(Y, X, same, other, n_steps, move):
    """The anchors come first in the vector, and only if they move."""
    d = X.shape[1]

    def unpack(vector):
        return vector[-d * d :].reshape(d, d), vector[: Y.size].reshape(-1, d) if move else Y

    def objective(vector):
        L, anchors = unpack(vector)
        J, G, p = criterion(L.T @ L, anchors, X, same, other)
        return J, np.append(anchor_gradient(L.T @ L, X, same, p) if move else [], 2 * L @ G)

    start = np.append(Y if move else [], np.eye(d))
    end = optimize.fmin_l_bfgs_b(objective, start, maxiter=n_steps, factr=0, pgtol=1e-9)[0]
    L, anchors = unpack(end)
    return L.T @ L, anchors


def classify(M, references, labels, queries):
    values, vectors = np.linalg.eigh(M)
    T = vectors * np.sqrt(values.clip(0))
    return labels[cdist(queries @ T, references @ T).argmin(axis=1)]


def place_anchors(M, Y, X, same, other):
    path, lengths = [Y], 0.5 ** np.arange(50)[:, None, None]
    for _ in range(30):
        p = terms(M, path[-1], X, same, other)[1]
        gradient, hessians = anchor_gradient(M, X, same, p), anchor_hessians(M, X, p)
        if np.abs(gradient).max() < 1e-7:
            break
        tried = (
            path[-1] - lengths * np.linalg.solve(hessians + 1e-10 * M, gradient[..., None])[..., 0]
        )
        best = terms(M, tried, X, same, other)[0].argmin(axis=0)
        path.append(tried[best, np.arange(len(Y))])
    return np.array(path)
