"""Lab 1 with SciPy and scikit-learn."""

from itertools import product

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier


def find_triplets(X, y, k):
    order = np.argsort(cdist(X, X), axis=1)
    found = [
        product([i], row[(y[row] == y[i]) & (row != i)][:k], row[y[row] != y[i]][:k])
        for i, row in enumerate(order)
    ]
    return np.array([triplet for some in found for triplet in some], dtype=np.int32)


def laplacian(triplets, n):
    i, j, l = triplets.T
    W = sparse.coo_array((np.repeat([1.0, -1.0], len(i)), (np.r_[i, i], np.r_[l, j])), (n, n))
    return sparse.csgraph.laplacian((W + W.T).toarray())


def thrifty_rotation(Sigma, share):
    values, vectors = linalg.eigh(Sigma, subset_by_value=(0, np.inf))
    reached = np.cumsum(values[::-1])
    return np.fliplr(vectors)[:, : np.searchsorted(reached / reached[-1], share) + 1]


def accuracy_curve(A, X, y, X_test, y_test):
    maps = [A[:, : m + 1] for m in range(A.shape[1])]
    return np.array([KNeighborsClassifier().fit(X @ T, y).score(X_test @ T, y_test) for T in maps])


def kernel_coordinates(K, B, m):
    """The coordinates c solve KBc = λ_r c, and have cᵀBc = λ_r."""
    values, vectors = linalg.eig(K @ B)
    leading = np.argsort(-values.real)[:m]
    C = vectors[:, leading].real
    return C * np.sqrt(values[leading].real / np.sum(C * (B @ C), axis=0))
