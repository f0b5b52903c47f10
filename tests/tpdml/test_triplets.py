"""TPDML on given triplets."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from dmlteach import TPDML, datasets, tpdml
from dmlteach.neighbors import neighborhoods
from tests.support.paths import PATHS, forced

X = np.random.default_rng(0).normal(size=(20, 3))


@pytest.mark.parametrize("path", PATHS)
def test_the_triplets_of_the_labels_give_the_metric_of_the_labels_in_a_pipeline(scaled, path):
    rows, y = scaled("wine")
    with forced(path):
        T = np.random.default_rng(0).permutation(tpdml.triplets(neighborhoods(rows, y)))
        pipeline = make_pipeline(MinMaxScaler(), TPDML(tol=1e-10))
        mapped = pipeline.fit_transform(datasets.load("wine")[0], tpdml__triplets=T)
        assert_allclose(mapped, TPDML(tol=1e-10).fit_transform(rows, y), atol=1e-5)
    assert pipeline[-1].converged_ and pipeline[-1].objective_ == pytest.approx(543.94964)


def test_repeated_and_contradictory_triplets_are_solved_as_given():
    T = np.random.default_rng(1).integers(0, 20, (40, 3))
    T = np.r_[T, T[:9], T[:5, [0, 2, 1]]]
    model = TPDML(n_components=3).fit(X, triplets=T.astype(float).tolist())
    i, j, l = (X @ model.rotation_)[T.T]
    w = cp.Variable(3, nonneg=True)
    hinge = cp.pos(1 + (i - j) ** 2 @ w - (i - l) ** 2 @ w)
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(hinge))).solve(cp.CLARABEL)
    assert model.converged_ and model.objective_ == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("n_triplets", [1, 2, 3, None])
def test_the_functions_take_triplets_in_place_of_neighbourhoods(n_triplets):
    nearest, A = neighborhoods(X, np.arange(20) % 2, 2), np.eye(3)[:, :2]
    T = tpdml.triplets(nearest)[:n_triplets]
    assert_array_equal(tpdml.triplets(T), T)
    Z = tpdml.triplet_matrix(X, T, A)
    assert_array_equal(Z, tpdml.triplet_matrix(X, nearest, A)[:n_triplets])
    assert_allclose(tpdml.triplet_scatter(X, T.tolist()).diagonal()[:2], Z.sum(axis=0))


@pytest.mark.parametrize(
    ("triplets", "message"),
    [
        ([], "is empty"),
        ([[0, 1, 20]], r"triplets\[0, 2\] is 20, which is out of range.*0 to 19"),
        ([[0, -1, 2]], "out of range"),
        ([[0, 1, np.inf]], "out of range"),
        ([[0, 1.5, 2]], "1.5, which is not a whole number"),
        ([[0, 1, np.nan]], "not a whole number"),
        ([[True, False, True]], "not a whole number"),
        ([[0, 1]], r"shape \(1, 2\)"),
        ([[0, 1, 2], [0, 1]], "not a table"),
        (X[[[0, 1, 2]]], "not the rows themselves"),
    ],
)
def test_bad_triplets_are_named(triplets, message):
    with pytest.raises(ValueError, match=message):
        TPDML().fit(X, triplets=triplets)
