import pickle
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import minmax_scale

from dmlteach import MCML, MCMLA, datasets, mcml
from dmlteach.checks import check_gradient
from dmlteach.mcml._batched import triangular_penalty
from dmlteach.mcml.penalty import Penalty
from dmlteach.mcml.stochastic import batch_loss, batches
from dmlteach.neighbors import retrieval_scores

IRIS, SPECIES = datasets.load("iris")


def stochastic(logdet_penalty=0, **parameters):
    return MCML(solver="stochastic", logdet_penalty=logdet_penalty, **parameters)


def J(model, X, y):
    return mcml.criterion(model.get_mahalanobis_matrix(), X, y)[0]


def noisy_classes(n_classes, size):
    """Three features tell the class, and three louder ones are noise."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(n_classes), size)
    signal = rng.normal(size=(n_classes, 3))[y] + 0.02 * rng.normal(size=(len(y), 3))
    return np.hstack([signal, 3 * rng.normal(size=(len(y), 3))]), y


def test_a_batchs_loss_is_its_criterion_and_the_gradient_is_right():
    rng = np.random.default_rng(0)
    X, L, codes = rng.normal(size=(8, 3)), rng.normal(size=(3, 3)), np.r_[0, 0, 0, 1, 1, 2, 2, 3]
    assert batch_loss(L, X, codes)[0] == pytest.approx(mcml.criterion(L.T @ L, X, codes)[0])
    value, gradient = (lambda L, k=k: batch_loss(L, X, codes)[k] for k in (0, 1))
    assert check_gradient(value, gradient, L).passed


def test_the_penalty_of_a_triangular_factor_is_that_of_its_metric():
    L, s = np.triu(np.random.default_rng(0).normal(size=(3, 3))), np.array([1.0, 2, 3])
    value, G, _ = Penalty(0.1 * np.eye(3), 0.5, s, 3).at(L.T @ L, L, s)
    ours, gradient = triangular_penalty(L, np.full(3, 0.1), 0.5, s)
    assert ours == pytest.approx(value)
    np.testing.assert_allclose(gradient, np.triu(2 * L @ G))


def test_nearly_every_batch_holds_a_rare_class():
    codes = np.r_[np.arange(10_000) % 2, np.full(20, 2)]
    drawn = list(islice(batches(codes, 256, np.random.default_rng(0)), 40))
    assert np.mean([np.sum(codes[batch] == 2) > 1 for batch in drawn]) > 0.9
    assert all(len(set(batch)) == len(batch) for batch in drawn)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_pass_takes_each_row_once_and_keeps_tiny_classes_together(size):
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(3072 // size), size))
    first, second = np.reshape(
        list(islice(batches(codes, 256, np.random.default_rng(0)), 24)), (2, 12, 256)
    )
    assert sorted(first.ravel()) == list(range(3072)) and (first != second).any()
    assert max(np.sum(np.bincount(codes[batch]) == 1) for batch in first) <= 2


@pytest.mark.parametrize(
    ("name", "change", "excess"),
    [
        ("iris", lambda X: 1e-6 * X, 1e-3),
        ("iris", lambda X: np.c_[X + 1e8, X[:, 0] + X[:, 1], np.full(len(X), 0.1)], 1e-3),
        ("wine", np.asarray, 2e-3),
        ("wine", minmax_scale, 2e-3),
        ("balance", np.asarray, 5e-3),
        ("ionosphere", np.asarray, 1e-2),
    ],
)
def test_without_a_penalty_it_comes_close_to_the_least_J(name, change, excess):
    X, y = datasets.load(name)
    least = MCML(tol=1e-5).fit(X, y).objective_
    assert -1e-4 < J(stochastic().fit(change(X), y), change(X), y) - least < excess


@pytest.mark.parametrize(
    ("penalty", "every"),  # every 18th row leaves fewer rows than features
    [
        ({"logdet_penalty": 0.1}, 2),
        ({"logdet_penalty": 10}, 2),
        ({"logdet_penalty": 0.1}, 18),
        ({"trace_penalty": 0.01}, 2),
    ],
)
@pytest.mark.filterwarnings("ignore:.*too small")
def test_with_one_batch_it_solves_the_penalised_problem(penalty, every):
    X, y = datasets.load("wine")
    X, y = minmax_scale(X)[::every], y[::every]
    ours, exact = stochastic(**penalty).fit(X, y), MCML(**penalty).fit(X, y)
    assert ours.euclidean_scale_ == pytest.approx(exact.euclidean_scale_)
    assert ours.objective_ == pytest.approx(exact.objective_, abs=2e-3)
    A = exact.get_mahalanobis_matrix()
    assert np.linalg.norm(ours.get_mahalanobis_matrix() - A) < 0.05 * np.linalg.norm(A)


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_a_thousand_classes_of_two_rows(penalty):
    X, y = noisy_classes(1000, 2)
    mapped = stochastic(logdet_penalty=penalty, n_components=3, batch_size=64).fit_transform(X, y)
    assert mapped.shape == (2000, 3)
    assert retrieval_scores(X, y)["map_at_r"] < 0.1 < 0.85 < retrieval_scores(mapped, y)["map_at_r"]


def test_it_tidies_a_search_through_sentences():
    X, y = datasets.load("banking77")
    train, test = np.arange(0, 10_003, 2), np.arange(10_003, len(X), 10)
    mapped = stochastic(n_components=64, n_passes=4).fit(X[train], y[train]).transform(X)
    assert retrieval_scores(mapped[train], y[train], mapped[test], y[test])["map_at_r"] > 0.68


def test_memory_follows_the_rows():
    X, y = noisy_classes(10_000, 5)
    stochastic(logdet_penalty=1, n_passes=1).fit(X[:600], y[:600])  # compiles
    tracemalloc.start()
    model = stochastic(logdet_penalty=1, n_passes=0.1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.n_iter_ == 20 and peak < 8 * X.nbytes


def test_the_seed_decides_the_metric():
    models = (stochastic(batch_size=32, n_passes=2, random_state=seed) for seed in (1, 1, 2))
    first, again, other = (model.fit(IRIS, SPECIES).components_ for model in models)
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_it_claims_no_certificate_and_reports_each_batch(capsys):
    seen, model = [], MCML().fit(IRIS, SPECIES)
    model.set_params(solver="stochastic", logdet_penalty=0, n_passes=7, verbose=True)
    model.set_params(callback=lambda A, Y: seen.append(A)).fit(IRIS, SPECIES)
    assert not (hasattr(model, "lower_bound_") or hasattr(model, "optimality_") or model.converged_)
    assert model.n_iter_ == len(seen) == len(model.history_["objective"]) == 7
    assert model.objective_ == pytest.approx(J(model, IRIS, SPECIES), abs=1e-4)
    np.testing.assert_allclose(seen[-1], model.get_mahalanobis_matrix(), atol=1e-9)
    assert "MCML" in "".join(capsys.readouterr())


def test_by_default_a_pass_is_whole_however_many_batches_it_has():
    X, y = noisy_classes(2, 4 * 10_050)
    assert MCML(solver="stochastic", batch_size=8, logdet_penalty=0).fit(X, y).n_iter_ == 10_050


def test_max_iter_cuts_it_short_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="300 batches.*only 5") as caught:
        assert stochastic(max_iter=5).fit(IRIS, SPECIES).n_iter_ == 5
    assert caught[0].filename == __file__


@pytest.mark.parametrize("penalty", [0, 1])
@pytest.mark.parametrize(
    "X", [np.ones((12, 3)), np.repeat([[0.0], [9]], 6, axis=0), np.eye(12, 40)], ids=range(3)
)
def test_degenerate_rows_give_a_finite_metric(X, penalty):
    model = stochastic(logdet_penalty=penalty, n_passes=50).fit(X, np.repeat([0, 1], 6))
    assert np.isfinite(model.components_).all() and np.isfinite(model.objective_)
    assert model.components_.any() or not X.std()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (stochastic(batch_size=4), "batch_size must be a whole number of at least 8"),
        (stochastic(n_passes=0), "n_passes must be"),
        (MCMLA(solver="stochastic"), "solver must be one of"),
    ],
)
def test_bad_parameters_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(IRIS, SPECIES)


def test_a_pickle_without_the_new_parameters_still_clones():
    model = MCML()
    del model.batch_size, model.n_passes
    assert clone(pickle.loads(pickle.dumps(model))).get_params() == MCML().get_params()
