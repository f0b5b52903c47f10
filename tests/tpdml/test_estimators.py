import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dmlteach import TPDML, TPDMLCV, tpdml
from dmlteach.neighbors import neighborhoods

GRID = TPDMLCV().Cs


@pytest.mark.parametrize(
    "name",
    [
        "appendicitis",
        "balance",
        "banana",
        "letter",
        "magic",
        "monk-2",
        "movement",
        "optdigits",
        "sonar",
        "wine",
    ],
)
@pytest.mark.slow
def test_auto_is_certified_on_the_papers_whole_grid(scaled, name):
    X, y = scaled(name)
    nearest = neighborhoods(X, y)
    Z = tpdml.triplet_matrix(X, nearest, tpdml.rotation(tpdml.triplet_scatter(X, nearest))[0])
    for C in GRID:
        solution = tpdml.solve(Z, C)
        assert solution.converged
        assert tpdml.dual(Z, solution.alpha) >= (1 - 1e-6) * tpdml.primal(Z, C, solution.w)


@pytest.mark.parametrize("solver", ["auto", "cvxpy", "dual_cd", "working_set", tpdml.solve])
def test_the_objective_is_that_of_the_learned_distances(scaled, solver):
    X, y = scaled("wine")
    model = TPDML(solver=solver).fit(X, y)
    i, j, l = model.transform(X)[tpdml.triplets(neighborhoods(X, y)).T]
    hinge = np.maximum(1 + ((i - j) ** 2).sum(axis=1) - ((i - l) ** 2).sum(axis=1), 0)
    M = model.get_mahalanobis_matrix()
    assert model.objective_ == pytest.approx(np.sum(M**2) / 2 + hinge.sum())
    assert model.objective_ == pytest.approx(543.94964, rel=1e-6)
    assert model.converged_ and model.dual_gap_ <= 1e-6


@pytest.mark.parametrize("estimator", [TPDML(), TPDMLCV()])
def test_without_a_positive_eigenvalue_the_metric_stays_euclidean(estimator):
    X, y = np.arange(40.0)[:, None] * [1, 2], np.arange(40) % 2
    with pytest.warns(UserWarning, match="no positive eigenvalue.*Euclidean"):
        estimator.fit(X, y)
    np.testing.assert_allclose(estimator.get_mahalanobis_matrix(), np.eye(2), atol=1e-12)


def test_cv_scores_are_those_of_a_grid_search(scaled):
    X, y = scaled("sonar")
    Cs, folds = (10, 0.001, 0.1), StratifiedKFold(4, shuffle=True, random_state=0)
    pipeline = make_pipeline(TPDML(tol=1e-10), KNeighborsClassifier(5))
    search = GridSearchCV(pipeline, {"tpdml__C": Cs}, cv=folds).fit(X, y)
    model = TPDMLCV(Cs, cv=folds, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(
        model.scores_, [search.cv_results_[f"split{k}_test_score"] for k in range(4)]
    )
    assert search.best_params_["tpdml__C"] == model.C_
    np.testing.assert_allclose(model.components_, search.best_estimator_[0].components_)


def test_a_tie_goes_to_the_smaller_c():
    y = np.arange(40) % 2
    model = TPDMLCV((10, 0.1, 1)).fit(
        np.random.default_rng(0).normal(size=(40, 2)) + 50 * y[:, None], y
    )
    assert (model.scores_ == 1).all() and model.C_ == 0.1


def test_cv_reports_folds_that_did_not_converge(scaled):
    with pytest.warns(ConvergenceWarning, match="In 5 of the 10 fits"):
        model = TPDMLCV((0.0001, 1000), max_iter=1).fit(*scaled("wine"))
    assert not model.converged_
