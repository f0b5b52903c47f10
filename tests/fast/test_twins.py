"""Each fast twin, and each plain function run in blocks, against the plain function itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dmlteach import _fast
from dmlteach.baselines import _impostors, _itml, _lmnn, _pairs, _scml
from dmlteach.constraints import given_triplets, neighbor_triplets
from dmlteach.mcml import anchor_pairs, anchors
from dmlteach.mcml._anchors import closest
from dmlteach.mcml._pairs import near_rows
from dmlteach.mcml.objective import evaluate, evaluate_rows
from dmlteach.neighbors import nearest, neighborhoods, score_lists
from dmlteach.tpdml.dual_cd import sweep
from dmlteach.tpdml.interior_point import weighted_gram
from dmlteach.tpdml.phase1 import sigma, z_matrix
from dmlteach.tpdml.working_set import row_norms
from tests.support.estimators import every_estimator, make
from tests.support.paths import PATHS, forced

N, D = 30, 5


def lattice(rng, n=N):
    """Rows full of ties, in units that do not round evenly, and classes of all sizes."""
    return rng.integers(0, 3, (n, D)) / 3 + 0.1, np.r_[0, 1, 2, 3, rng.integers(0, 3, n - 4)]


def search(function, n):
    def call(rng):
        (X, codes), own = lattice(rng, n), np.where(rng.random(9) < 0.5, np.arange(9), -1)
        return function(X, codes, X[:9], codes[:9], own, int(rng.choice([1, 2, 5, 40])))

    return call


def some_triplets(rng, X, codes):
    if rng.random() < 0.5:
        return given_triplets(rng.integers(0, N, (70, 3)), N)
    return neighbor_triplets(*neighborhoods(X, codes, 3))


def call_sigma(rng):
    X, codes = lattice(rng)
    return sigma(X + 1e3, some_triplets(rng, X, codes))


def some_z(rng):
    X, codes = lattice(rng)
    return z_matrix(X, some_triplets(rng, X, codes), rng.normal(size=(D, 3)))


def call_z_matrix(rng):
    Z = some_z(rng)
    return np.asarray(Z), Z @ rng.random(3), rng.random(len(Z)) @ Z, Z[np.r_[4, 1]]


def call_sweep(rng):
    Z, alpha = rng.normal(0.3, 1, (N, D)), rng.random(N)
    v = alpha @ Z
    sweep(Z, 1.0, (Z**2).sum(axis=1), rng.permutation(N), alpha, v)
    return alpha, v


def call_evaluate(rng):
    (X, codes), L = lattice(rng), rng.normal(size=(D, D)) * rng.choice([0.1, 1, 30])
    start = anchors(X, codes, rng.choice([0.4, 1]))
    return evaluate(L.T @ L, start.Y + 0.1, X, anchor_pairs(start, X, codes, rng.choice([0.2, 1])))


def call_evaluate_rows(rng):
    (X, codes), A = lattice(rng, rng.choice([N, 128, 300])), rng.normal(size=(3 * D, 3 * D))
    X = np.c_[X, rng.normal(0, 0.1, (len(X), 2 * D))]
    A = (A.T @ A if rng.random() < 0.7 else A + A.T) * rng.choice([0.01, 1, 30, 1e4])
    return evaluate_rows(A, X, anchor_pairs(anchors(X, codes, 1), X, codes))


def pair_sum(function, n_weights):
    def call(rng):
        weights = [rng.normal(size=n_weights).round()] if n_weights else []
        return function(rng.normal(size=(N, D)), rng.integers(0, N, (90, 2)), *weights)

    return call


def call_sum_hinges(rng):
    first = np.r_[0, np.cumsum(rng.integers(0, 4, N))]
    impostors = rng.integers(0, N, (90, 2))
    return _lmnn.sum_hinges(first, rng.random(first[-1]), 2 * rng.random(90), impostors, 0.3)


def call_project_pairs(rng):
    X, first, M, duals = rng.normal(size=(N, D)), rng.integers(0, N, 90), np.eye(D), np.zeros(90)
    pairs, scales = np.c_[first, (first + 1) % N], rng.choice([0.5, -0.1], 90)
    _itml.project_pairs(X, pairs, scales, 1.0, rng.permutation(90), M, duals)
    return M, duals


def call_score_lists(rng):
    X, codes = lattice(rng, 150)
    R = np.bincount(codes)[codes] - 1
    own = np.flatnonzero(R)
    return score_lists(X, codes, X[own], codes[own], own, R[own], rng.integers(1, 151, 2))


CALLS = {
    "score_lists": call_score_lists,
    "nearest": search(nearest, N),
    "near_rows": search(near_rows, 250),
    "closest": lambda rng: closest(lattice(rng)[0], lattice(rng)[0][:9]),
    "sigma": call_sigma,
    "z_matrix": call_z_matrix,
    "row_norms": lambda rng: row_norms(some_z(rng)),
    "weighted_gram": lambda rng: weighted_gram(rng.normal(size=(N, D)), rng.random(N)),
    "sweep": call_sweep,
    "evaluate": call_evaluate,
    "evaluate_rows": call_evaluate_rows,
    "squared_distances": pair_sum(_pairs.squared_distances, 0),
    "laplacian_product": pair_sum(_pairs.laplacian_product, 90),
    "weighted_squares": pair_sum(_scml.weighted_squares, 90),
    "weighted_distances": pair_sum(_scml.weighted_distances, D),
    "sum_hinges": call_sum_hinges,
    "project_pairs": call_project_pairs,
    "find_impostors": lambda rng: _impostors.find_impostors(
        *lattice(rng), rng.integers(0, 6, N) / 9, np.inf
    ),
}


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_a_twin_equals_its_plain_function(name, seed):
    answers = []
    for path in PATHS:
        with forced(path):
            answer = CALLS[name](np.random.default_rng(seed))
        answers.append(answer if isinstance(answer, tuple) else (answer,))
    for plain, *others in zip(*answers, strict=True):
        for other in others:
            if np.asarray(plain).dtype.kind in "iu":
                assert_array_equal(other, plain)
            else:
                assert_allclose(other, plain, rtol=0, atol=1e-10 * max(1, np.abs(plain).max()))


def test_every_twin_is_tested():
    assert set(CALLS) == set(_fast.TWINS)


@every_estimator
def test_every_path_reaches_the_same_certified_optimum(name, scaled):
    X, y = (part[::3] for part in scaled("wine"))
    parameters = {"logdet_penalty": 0.1} if name.startswith("MCML") else {}
    objectives = []
    for path in PATHS:
        with forced(path):
            model = make(name, **parameters).fit(X, y)
        assert model.converged_
        objectives.append(model.objective_)
    assert objectives == pytest.approx([objectives[0]] * 3, rel=model.tol or 1e-6)
