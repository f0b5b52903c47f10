"""What every learner must do, in any units, any order and any container."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from scipy.stats import ortho_group
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import minmax_scale

from dmlteach import MCML, MCMLA, MCMLC, TPDML, TPDMLCV, datasets, mcml, tpdml
from dmlteach._support.folds import dealings
from dmlteach.baselines import ITML, LMNN, SCML, DMLEig
from dmlteach.neighbors import knn_predict, retrieval_scores
from tests.support.estimators import every_estimator, make

seeds = given(seed=st.integers(0, 10**6))
few = settings(max_examples=5)

# These draw nothing at random. Untethered MCMLC has no optimum, so no law of objectives binds it.
UNDRAWN = [
    TPDML(),
    MCML(),
    MCML(logdet_penalty=0.1),
    MCML(trace_penalty=0.01),
    MCMLC(1, 0.2, logdet_penalty=0.1),
    LMNN(),
    DMLEig(),
]
# Their anchors, folds, pairs or basis follow the order of the rows and classes.
DRAWN = [TPDMLCV(), MCMLA(), MCMLC(logdet_penalty=0.1), ITML(), SCML()]


def classes(rng, n=60, d=4):
    """Three overlapping classes, with no tied distances."""
    y = np.arange(n) % 3
    return (rng.normal(size=(n, d)) + 1.5 * np.eye(3, d)[y]) / 4, y


def assert_same_objective(one, other):
    assert one.converged_ and other.converged_
    allowed = one.tol or 1e-6
    if not isinstance(one, MCML | MCMLA):  # whose tolerance is absolute
        allowed *= max(one.objective_, other.objective_, 1)
    assert abs(one.objective_ - other.objective_) <= allowed


@pytest.mark.parametrize("learner", UNDRAWN, ids=str)
@few
@seeds
def test_the_order_of_the_rows_and_the_names_of_the_classes_do_not_matter(learner, seed):
    X, y = classes(rng := np.random.default_rng(seed))
    order, names = rng.permutation(len(X)), rng.permutation(["oak", "ash", "elm"])
    assert_same_objective(clone(learner).fit(X, y), clone(learner).fit(X[order], names[y][order]))


@pytest.mark.parametrize("learner", UNDRAWN + DRAWN, ids=str)
@few
@seeds
def test_the_origin_and_the_container_do_not_matter(learner, seed):
    X, y = classes(rng := np.random.default_rng(seed))
    X = np.round(X * 2**20) / 2**20  # so that a shift, and single precision, round nothing
    model = clone(learner).fit(X, y)
    shifted = X + np.round(rng.normal(size=4) * 10 ** rng.uniform(0, 8, 4))
    frame = pd.DataFrame(X, index=rng.permutation(len(X)))
    for rows, labels in [
        (shifted, y),
        (X.tolist(), y.tolist()),
        (np.asfortranarray(X, np.float32), y.astype(np.int8)),
        (frame, pd.Series(y, dtype="category")),
    ]:
        assert_same_objective(model, clone(learner).fit(rows, labels))


@pytest.mark.parametrize("learner", UNDRAWN + DRAWN, ids=str)
def test_a_certified_fit_has_a_lower_bound_and_a_gap(learner):
    model = clone(learner).fit(*classes(np.random.default_rng(0)))
    assert model.lower_bound_ <= model.objective_ and 0 <= model.dual_gap_ <= (model.tol or 1e-6)


def some_linear_map(rng, d):
    """Mix the features, with a condition number of up to 1e8, and then change their units."""
    turn, turn_again = ortho_group.rvs(d, size=2, random_state=rng)
    return turn * 10 ** rng.uniform(-8, 0, d) @ turn_again * 10 ** rng.uniform(-9, 9, d)


@pytest.mark.parametrize("k", [None, 1, 2])
@few
@seeds
def test_mcml_learns_the_same_distances_after_any_linear_map(k, seed):
    X, y = classes(rng := np.random.default_rng(seed))
    other_X = X @ some_linear_map(rng, 4)
    one, other = (MCML(n_components=k, tol=1e-7).fit(rows, y) for rows in (X, other_X))
    assert one.converged_ and other.converged_
    assert other.objective_ == pytest.approx(one.objective_, abs=1e-6)
    assert_allclose(pdist(other.transform(other_X)), pdist(one.transform(X)), atol=0.01)


def times(rng, n_digits):
    """Return starts and durations, the same as starts and ends, and the durations' labels."""
    y = np.arange(60) % 2
    start = np.round(10**n_digits * rng.uniform(1, 2, 60))
    duration = np.round(32 * (10 + 6 * y + 3 * rng.normal(size=60))) / 32
    return np.c_[start, duration], np.c_[start, start + duration], y


@pytest.mark.parametrize("learner", [MCML(), MCML(solver="cvxpy"), MCMLA(1)], ids=str)
@pytest.mark.parametrize("n_digits", [3, 6, 9, 12, 14])
def test_a_lower_bound_holds_for_a_metric_found_in_other_coordinates(learner, n_digits):
    easy, hard, y = times(np.random.default_rng(n_digits), n_digits)
    optimum = MCML().fit(easy, y).objective_
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = clone(learner).fit(hard, y)
    assert model.lower_bound_ <= optimum
    assert model.converged_ == all(warning.category is not ConvergenceWarning for warning in caught)
    assert model.converged_ or n_digits > 9
    assert not model.converged_ or model.objective_ == pytest.approx(optimum, abs=2e-6)


@pytest.mark.parametrize("n_digits", [3, 6, 9])
def test_lmnns_lower_bound_holds_for_a_map_that_sees_a_thin_direction(n_digits):
    _, X, y = times(np.random.default_rng(0), n_digits)
    model = LMNN(ridge=0).fit(X, y)
    (i, j), duration = model.target_pairs_.T, X[:, 1] - X[:, 0]
    for scale in (0.01, 0.03, 0.1, 0.3):
        d = scale * (duration - duration[:, None]) ** 2
        hinges = np.maximum(1 + d[i, j][:, None] - d[i], 0) * (y[i][:, None] != y)
        assert model.lower_bound_ <= (1 - model.mu) * d[i, j].sum() + model.mu * hinges.sum()


@few
@seeds
def test_triplets_that_cancel_leave_the_euclidean_metric(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 5)) * 10 ** rng.uniform(-3, 3) + rng.choice([0, 1e4])
    T = rng.permuted(np.tile(np.arange(60), (rng.choice([300, 60_000]), 1)), axis=1)[:, :3]
    both = rng.permutation(np.r_[T, T[:, [0, 2, 1]]])
    with pytest.warns(UserWarning, match="keeps the Euclidean metric"):
        model = TPDML().fit(X, triplets=both)
    assert_allclose(model.get_mahalanobis_matrix(), np.eye(5), atol=1e-12)
    assert not tpdml.triplet_scatter(X, both).any()


@pytest.mark.parametrize("solver", ["lbfgs", "projected_gradient", "cvxpy"])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_where_nothing_beats_the_zero_metric_mcml_returns_it_exactly(solver, unit):
    X, y = unit * np.arange(8.0)[:, None], np.arange(8) % 2
    assert mcml.criterion([[0.0]], X, y)[1] > 0
    with pytest.warns(UserWarning, match="no metric better than A = 0"):
        model = MCML(solver=solver).fit(X, y)
    assert not model.components_.any() and model.objective_ == pytest.approx(np.log(7))


@pytest.mark.parametrize("learner", [LMNN(n_neighbors=1), SCML(n_neighbors=1)], ids=str)
def test_where_nothing_beats_the_zero_metric_a_baseline_keeps_the_euclidean_one(learner):
    with pytest.warns(UserWarning, match="Euclidean"):
        model = clone(learner).fit([[0.0], [0.1], [0.9], [1.0]], [0, 1, 0, 1])
    assert model.components_ == 1


@pytest.mark.parametrize("unit", [1e-8, 1e-4, 1e4, 1e8])
def test_both_penalties_converge_in_any_units(unit):
    X, y = datasets.load("iris")
    assert MCML(logdet_penalty=1, trace_penalty=0.1).fit(X * unit, y).dual_gap_ <= 1e-6


@every_estimator
def test_a_regression_target_of_whole_numbers_is_refused(name):
    with pytest.raises(ValueError, match="looks continuous"):
        make(name).fit(*load_diabetes(return_X_y=True))


@pytest.mark.parametrize(
    ("learner", "constraints"),
    [
        (TPDML(), {"triplets": [[0, 3, 1], [1, 4, 2]]}),
        (ITML(), {"similar": [[0, 3]], "dissimilar": [[0, 1]]}),
        (DMLEig(), {"similar": [[0, 3]], "dissimilar": [[0, 1]]}),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_row_numbers_are_refused_where_they_could_be_index_labels(learner, constraints):
    X = pd.DataFrame(classes(np.random.default_rng(0))[0])
    for ambiguous in (X[::-1], X[1:], X.set_axis(X.index.astype(float) + 1)):
        with pytest.raises(ValueError, match="ambiguous.*reset_index"):
            clone(learner).fit(ambiguous, **constraints)
    named = clone(learner).fit(X.rename(index="row {}".format), **constraints)
    assert_allclose(named.components_, clone(learner).fit(X, **constraints).components_)


def gain_over_euclidean(learner, X, y):
    """Return the mean gain of held-out 5-NN accuracy, in points, over twenty paired splits."""
    gains = []
    for train, test in StratifiedShuffleSplit(20, test_size=0.3, random_state=0).split(X, y):
        both = clone(learner).fit(X[train], y[train]).transform(X), X
        right = [knn_predict(rows[train], y[train], rows[test]) == y[test] for rows in both]
        gains.append(100 * (right[0].mean() - right[1].mean()))
    return np.mean(gains)


# The other defaults, and TPDMLCV's values of C, are their papers'. Those can lose, and must stay.
OURS = [MCML(solver="stochastic"), MCML(logdet_penalty="auto"), MCMLC(logdet_penalty="auto")]


@pytest.mark.slow
@pytest.mark.parametrize("learner", OURS, ids=str)
@pytest.mark.parametrize(("name", "step"), [("banana", 1), ("banana", 2), ("movement", 9)])
def test_a_setting_of_ours_does_not_lose_to_no_learning(learner, name, step):
    X, y = datasets.load(name)
    rows = np.random.default_rng(0).permutation(len(X))[:240]
    assert gain_over_euclidean(learner, minmax_scale(X[rows, ::step]), y[rows]) > -2


@pytest.mark.parametrize("learner", OURS[:2], ids=str)
def test_a_chosen_penalty_lets_a_direction_of_little_spread_through(learner):
    _, X, y = times(np.random.default_rng(0), 6)
    assert clone(learner).fit(X, y).logdet_penalty_ == 0


@pytest.mark.parametrize("n_components", [None, 32])
@pytest.mark.slow
def test_the_stochastic_solver_helps_a_search_on_five_rows_a_class(n_components):
    X, y = datasets.load("banking77")
    rows = np.concatenate([np.flatnonzero(y == label)[:5] for label in np.unique(y)])
    model = MCML(solver="stochastic", n_components=n_components).fit(X[rows], y[rows])
    before, after = (
        retrieval_scores(E[rows], y[rows], E[10_003:], y[10_003:]) for E in (X, model.transform(X))
    )
    assert after["precision_at_1"] > before["precision_at_1"] - 0.015
    assert after["map_at_r"] > before["map_at_r"] + 0.1


@pytest.mark.parametrize("penalty", [0, 0.03])
def test_the_stochastic_solver_learns_a_rare_class(penalty):
    rng, y = np.random.default_rng(0), np.r_[np.arange(10_000) % 2, np.full(20, 2)]
    X = rng.normal(size=(len(y), 12)) + 5 * np.c_[y == 1, y == 2, np.zeros((len(y), 10))]
    model = MCML(solver="stochastic", logdet_penalty=penalty).fit(X, y)
    weights = model.get_mahalanobis_matrix().diagonal()
    assert weights[1] > 3 * weights[2:].max()


@pytest.mark.slow
@pytest.mark.parametrize("learner", OURS[::2], ids=str)
@pytest.mark.parametrize("noise", [0, 0.4])
def test_copies_among_the_rows_do_not_mislead_the_choice_of_a_penalty(learner, noise):
    (X, y), gains = datasets.load("optdigits"), []
    for rows, new in StratifiedShuffleSplit(4, train_size=100, random_state=0).split(X, y):
        copies = np.repeat(X[rows], 3, axis=0) + np.random.default_rng(0).normal(
            0, noise, (300, 64)
        )
        labels = np.repeat(y[rows], 3)
        L = clone(learner).fit(copies, labels).components_
        learned = knn_predict(copies @ L.T, labels, X[new] @ L.T)
        gains.append(
            np.mean(learned == y[new]) - np.mean(knn_predict(copies, labels, X[new]) == y[new])
        )
    assert np.mean(gains) > -0.02


@seeds
def test_copies_share_a_fold_and_every_class_stays_in_training(seed):
    rng = np.random.default_rng(seed)
    original = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 6, 60)))
    X = rng.normal(size=(60, 20))[original] + rng.choice([0, 0.05]) * rng.normal(
        size=(len(original), 20)
    )
    _, folds = dealings(X + 1e6, original % 3)
    assert sorted(np.concatenate(folds)) == list(range(len(X))) and len(folds) == 4
    assert [len(set(original[fold])) for fold in folds] == [15] * 4


@every_estimator
def test_masked_values_are_refused_and_not_read(name):
    X, y = classes(np.random.default_rng(0))
    model = make(name).fit(np.ma.array(X), np.ma.array(y))
    for call in (model.fit, retrieval_scores):
        for data in [(np.ma.masked_less(X, 0), y), (X, np.ma.masked_equal(y, 0))]:
            with pytest.raises(ValueError, match="masked"):
                call(*data)


def test_a_row_whose_features_are_in_another_order_is_refused():
    X, y = classes(np.random.default_rng(0))
    table = pd.DataFrame(X, columns=list("abcd"))
    distance = MCML().fit(table, y).get_metric()
    assert distance(table.iloc[0], X[0]) == 0
    with pytest.raises(ValueError, match="same order"):
        distance(table.iloc[0], table.iloc[0][::-1])


@pytest.mark.slow
@pytest.mark.parametrize("learner", OURS[:2], ids=str)
def test_classes_of_several_clusters_do_not_mislead_the_choice_of_a_penalty(learner):
    rng = np.random.default_rng(0)
    x = rng.random(215)
    stripe = (6 * x).astype(int) % 2
    X = np.c_[x, rng.normal(0.005 * stripe[:, None], 0.01, (215, 3))]
    assert gain_over_euclidean(learner, X, stripe) > -2
    X, digit = datasets.load("optdigits")
    assert gain_over_euclidean(learner, X[:143], digit[:143].astype(int) // 5) > -2
