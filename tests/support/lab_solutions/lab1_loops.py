"""Lab 1 in plain loops, returning lists where it can."""

from collections import Counter

import numpy as np


def find_triplets(X, y, k):
    found = []
    for i in reversed(range(len(X))):
        rest = sorted(set(range(len(X))) - {i}, key=np.linalg.norm(X - X[i], axis=1).__getitem__)
        for l in [l for l in rest if y[l] != y[i]][:k]:
            found += [[i, j, l] for j in [j for j in rest if y[j] == y[i]][:k]]
    return found


def laplacian(triplets, n):
    B = np.zeros((n, n), dtype=int)
    for i, j, l in triplets:
        for end, sign in [(l, 1), (j, -1)]:
            B[np.ix_([i, end], [i, end])] += sign * np.array([[1, -1], [-1, 1]])
    return B


def thrifty_rotation(Sigma, share):
    values, vectors = np.linalg.eig(Sigma)
    order = [r for r in np.argsort(-values) if values[r] > 0]
    m = 1
    while sum(values[order[:m]]) < share * sum(values[order]) - 1e-12:
        m += 1
    return -vectors[:, order[:m]]


def accuracy_curve(A, X, y, X_test, y_test):
    def guess(x, m):
        nearest = np.argsort(np.linalg.norm((X - x) @ A[:, :m], axis=1))[:5]
        return Counter(y[nearest]).most_common(1)[0][0]

    columns = range(1, A.shape[1] + 1)
    return [np.mean([guess(x, m) for x in X_test] == y_test) for m in columns]


def kernel_coordinates(K, B, m):
    F = np.linalg.cholesky(K + 1e-10 * np.eye(len(K)))
    return F @ np.linalg.eigh(-F.T @ B @ F)[1][:, :m]
