"""The rivals on wild rows, wide tables and many classes, and what they say when they fall short."""

import tracemalloc
import warnings

import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning

from dmlteach import datasets
from dmlteach.baselines import ITML, LMNN, SCML, DMLEig, _fisher, _lmnn

every_rival = pytest.mark.parametrize("learner", [LMNN, ITML, DMLEig, SCML])


def fit_and_listen(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("error", RuntimeWarning)
        model.fit(X, y)
    assert {warning.filename for warning in caught} <= {__file__}
    return "\n".join(str(warning.message) for warning in caught)


def wild_iris(value, where=0):
    X, y = datasets.load("iris")
    X = X.copy()
    X[where] = value
    return X, y


def small_classes(n_classes, size, spread, d=6):
    rng, y = np.random.default_rng(0), np.arange(n_classes * size) % n_classes
    return rng.random((n_classes, d))[y] + spread * rng.normal(size=(len(y), d)), y


@every_rival
@pytest.mark.parametrize("value", [9999999, -1e10, 1e15, 1e40])
@pytest.mark.parametrize("where", [0, (0, 2)], ids=["row", "cell"])
def test_a_wild_row_is_named_and_breaks_nothing(learner, value, where):
    X, y = wild_iris(value, where)
    said = fit_and_listen(model := learner(max_iter=20), X, y)
    assert "Row 0 of X" in said
    assert np.isfinite(model.transform(X)).all() and model.components_.any()
    assert np.isfinite(model.objective_) and model.dual_gap_ >= 0
    assert model.converged_ == ("has not converged" not in said)
    # From here its square leaves no digit for the other rows; but LMNN rescales each feature.
    if abs(value) >= 1e10 and (where == 0 or learner is not LMNN):
        assert model.dual_gap_ == np.inf and "Rounding" in said and "max_iter" not in said


def test_lmnn_still_reaches_the_optimum_beside_a_wild_row():
    # Once the metric ignores the direction of that row, its distance no longer matters.
    near, far = LMNN(), LMNN()
    fit_and_listen(near, *wild_iris(9999))
    fit_and_listen(far, *wild_iris(9999999))
    assert far.converged_ and far.objective_ == pytest.approx(near.objective_, rel=far.tol)


def test_itml_owns_up_when_its_matrix_stops_being_definite():
    said = fit_and_listen(model := ITML(), *wild_iris(9999999))
    assert model.converged_ or "scale by quantiles" in said.split("has not converged")[1]
    if np.array_equal(model.get_mahalanobis_matrix(), np.eye(4)):
        assert "keeps the Euclidean metric" in said and not model.converged_


@every_rival
def test_scaling_is_advised_only_for_data_that_are_not_scaled(learner, scaled):
    with pytest.warns(ConvergenceWarning, match=r"Raise max_iter or tol\.$"):
        learner(max_iter=1).fit(*scaled("wine"))
    with pytest.warns(ConvergenceWarning, match="Raise max_iter or tol, or scale the features"):
        learner(max_iter=1).fit(*datasets.load("wine"))


def test_lmnn_says_which_mu_it_takes():
    with pytest.raises(ValueError, match="greater than 0 and less than 1; got 3"):
        LMNN(3).fit(*small_classes(3, 8, 0.1))


@every_rival
def test_hundreds_of_tiny_classes_take_memory_in_step_with_the_rows(learner):
    peaks = []
    for n_classes in (30, 150, 600):  # the first only compiles
        tracemalloc.start()
        try:
            fit_and_listen(learner(max_iter=1), *small_classes(n_classes, 3, 0.02))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[2] < 6 * peaks[1] and peaks[2] < 40e6  # the square of the classes grew 16 times


def test_itml_draws_by_the_classes_until_the_rows_are_too_few():
    for n_classes, size, n_pairs in [(15, 6, 20 * 15**2), (100, 2, 50 * 200)]:
        X, y = small_classes(n_classes, size, 0.05)
        default, stated = ITML(tol=1), ITML(tol=1, n_pairs=n_pairs)
        fit_and_listen(default, X, y)
        fit_and_listen(stated, X, y)
        np.testing.assert_array_equal(default.dissimilar_pairs_, stated.dissimilar_pairs_)


@pytest.mark.timeout(120)
def test_lmnn_refuses_a_start_at_which_most_rows_are_impostors():
    with pytest.raises(ValueError, match="2,500,000 impostors.*5,000 rows.*Use TPDML"):
        fit_and_listen(LMNN(), *small_classes(1000, 5, 3.0))


def test_lmnn_takes_many_impostors_if_each_row_has_few(monkeypatch):
    monkeypatch.setattr(_lmnn, "_FEW_IMPOSTORS", 0)
    fit_and_listen(model := LMNN(), *small_classes(10, 6, 3.0))
    assert model.converged_


@pytest.mark.parametrize(("n_classes", "d"), [(3, 5), (3, 80), (40, 3)])
def test_fishers_directions_are_the_same_by_each_route(n_classes, d):
    X, y = small_classes(n_classes, 4, 0.3, d)
    means = np.array([X[y == c].mean(axis=0) for c in range(n_classes)])
    within = (X - means[y]).T @ (X - means[y])
    within += 0.1 * np.trace(within) / d * np.eye(d)
    expected = eigh(np.cov(means.T), within)[1].T[::-1][: n_classes - 1]
    found = _fisher._fisher_directions([X[y == c] for c in range(n_classes)])
    cosines = np.sum(found * expected, axis=1) / np.linalg.norm(expected, axis=1)
    np.testing.assert_allclose(np.abs(cosines), 1)
