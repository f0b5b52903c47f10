"""Lab 5 with SciPy and pandas, whose variances divide by n − 1."""

import numpy as np
import pandas as pd
from scipy import linalg, special, stats
from scipy.spatial.distance import cdist


def search_scores(X, y, queries, query_labels):
    hits = y[cdist(queries, X).argsort(axis=1)] == query_labels[:, None]
    R, k = hits.sum(axis=1, keepdims=True), np.arange(1, len(X) + 1)
    return hits[:, 0].mean(), np.sum(hits * (k <= R) * hits.cumsum(axis=1) / k / R) / len(hits)


def standard_error(gains, n_train, n_test):
    return stats.sem(gains) * np.sqrt(1 + len(gains) * n_test / n_train)


def honest_map(X, y, train):
    table = pd.DataFrame(X[train])
    scale = table.std().to_numpy()
    classes = (table / scale).groupby(y[train])
    directions = linalg.orth((classes.mean() - classes.mean().mean()).T, rcond=1e-9).T
    within = (table / scale - classes.transform("mean")).to_numpy() @ directions.T
    return linalg.solve(np.linalg.cholesky(np.cov(within.T)), directions) / scale


def split(y, per_class, rng):
    train = pd.Series(y).groupby(y).sample(per_class, random_state=rng).index
    return train.to_numpy(), np.delete(np.arange(len(y)), train)


def chance_score(n, R):
    harmonic = special.digamma(R + 1) + np.euler_gamma
    return (harmonic + (R - harmonic) * (R - 1) / (n - 1)) / n
