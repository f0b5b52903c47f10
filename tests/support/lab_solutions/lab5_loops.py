"""Lab 5 in plain loops, with the colleague's function mended line by line."""

import statistics
from fractions import Fraction

import numpy as np


def search_scores(X, y, queries, query_labels):
    first, average = [], []
    for query, label in zip(queries, query_labels, strict=True):
        R, order = list(y).count(label), np.argsort(np.linalg.norm(X - query, axis=1))
        places = [k for k, row in enumerate(order[:R], 1) if y[row] == label]
        first.append(1 in places)
        average.append(sum(found / k for found, k in enumerate(places, 1)) / R)
    return sum(first) / len(first), sum(average) / len(average)


def standard_error(gains, n_train, n_test):
    rho = n_test / (n_train + n_test)
    return statistics.stdev(gains) * (1 / len(gains) + rho / (1 - rho)) ** 0.5


def honest_map(X, y, train):
    scale = X[train].std(axis=0)
    V, (classes, codes) = X[train] / scale, np.unique(y[train], return_inverse=True)
    means = np.array([V[y[train] == c].mean(axis=0) for c in classes])
    directions = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:-1]
    within = (V - means[codes]) @ directions.T
    values, vectors = np.linalg.eigh(within.T @ within / len(V))
    return (vectors / np.sqrt(values)).T @ directions / scale


def split(y, per_class, rng):
    train, test = [], []
    for row in rng.permutation(len(y)).tolist():
        (train if list(y[train]).count(y[row]) < per_class else test).append(row)
    return train, test


def chance_score(n, R):
    alone, pair = Fraction(R, n), Fraction(R * (R - 1), n * (n - 1))
    return float(sum((alone + (k - 1) * pair) / k for k in range(1, R + 1)) / R)
