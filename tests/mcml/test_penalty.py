"""``logdet_penalty`` and the tether, against cvxpy, finite differences and their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dmlteach import MCML, MCMLA, MCMLC, datasets, mcml
from dmlteach.mcml._solve import PENALTIES, validated_penalty
from dmlteach.mcml.penalty import Penalty

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*too small")


def by_definition(model, X, y):
    """Return the objective and s, from the fitted attributes and the formulas as written."""
    start, d, lam = mcml.anchors(X, y, model.alpha), X.shape[1], model.logdet_penalty_
    pairs = mcml.anchor_pairs(start, X, y, model.beta)
    A, Y = model.get_mahalanobis_matrix(), getattr(model, "prototypes_", X)
    B = A / model.euclidean_scale_
    value = mcml.anchor_criterion(A, Y, X, pairs)[0] + model.trace_penalty * np.trace(A)
    value += lam / d * (np.trace(B) - np.linalg.slogdet(B)[1] - d)
    value += lam * np.mean([move @ A @ move for move in Y - start.Y])
    best = minimize_scalar(
        lambda log_s: mcml.anchor_criterion(np.exp(log_s) * np.eye(d), start.Y, X, pairs)[0],
        bounds=(-20, 5),
    )
    return value, np.exp(best.x)


@pytest.mark.parametrize(
    ("model", "s", "optimum"), [(MCML(), 2.3638098, 4.36102117), (MCMLC(), 3.3496178, 2.98208981)]
)
def test_reference_values_on_wine(scaled, model, s, optimum):
    model.set_params(logdet_penalty=0.1, tol=1e-10).fit(*scaled("wine"))
    assert model.euclidean_scale_ == pytest.approx(s, abs=1e-6)
    assert (model.lower_bound_, model.objective_) == pytest.approx((optimum, optimum), abs=1e-8)


@pytest.mark.parametrize("trace_penalty", [0, 0.02])
@pytest.mark.parametrize("model", [MCML(), MCMLA(), MCMLC(0.2, 0.2)], ids=repr)
@pytest.mark.parametrize("data", ["scaled", "unscaled", "wide"])
def test_the_objective_is_as_defined(scaled, data, model, trace_penalty):
    X, y = {
        "scaled": scaled("iris"),
        "unscaled": datasets.load("wine"),
        "wide": [part[::7] for part in scaled("sonar")],
    }[data]
    seen = []
    model = clone(model).set_params(logdet_penalty=0.3, trace_penalty=trace_penalty)
    model.set_params(callback=lambda A, Y: seen.append(A)).fit(X, y)
    value, s = by_definition(model, X, y)
    assert model.objective_ == pytest.approx(value, abs=1e-8)
    assert model.euclidean_scale_ == pytest.approx(s, rel=1e-3)
    assert model.converged_ and 0 <= model.objective_ - model.lower_bound_ <= 1e-6
    assert_allclose(seen[-1], model.get_mahalanobis_matrix(), atol=1e-9)
    assert (np.diff(np.linalg.norm(model.components_, axis=1)) <= 1e-12).all()


@pytest.mark.parametrize("model", [MCML(), MCMLA(), MCMLC(0.2, 0.3)], ids=repr)
def test_each_solver_agrees_with_cvxpy(scaled, model):
    X, y = scaled("wine")
    X, y, model = X[::5, :4], y[::5], model.set_params(logdet_penalty=0.2, trace_penalty=0.01)
    oracle = clone(model).set_params(solver="cvxpy").fit(X, y)
    assert oracle.converged_ and oracle.objective_ == pytest.approx(by_definition(oracle, X, y)[0])
    for solver in ("lbfgs", "projected_gradient"):
        ours = clone(model).set_params(solver=solver).fit(X, y)
        assert ours.lower_bound_ <= oracle.objective_ + 1e-12
        assert ours.objective_ == pytest.approx(oracle.objective_, abs=1e-6)
        assert_allclose(ours.components_, oracle.components_, atol=0.02)


def test_the_penaltys_gradients_equal_finite_differences():
    rng = np.random.default_rng(0)
    L, (Y, centres), weights = rng.normal(size=(5, 3)), rng.normal(size=(2, 4, 3)), np.full(4, 0.25)
    penalty, A = Penalty(0.1 * np.eye(3), 0.7, rng.random(3) + 1, 3, centres), L.T @ L
    _, G, G_Y = penalty.at(A, Y, weights)
    for dA, dY in zip(rng.normal(size=(5, 3, 3)), rng.normal(size=(5, 4, 3)), strict=True):
        dA = dA + dA.T
        up, down = (penalty.at(A + h * dA, Y + h * dY, weights)[0] for h in (1e-6, -1e-6))
        assert (up - down) / 2e-6 == pytest.approx(np.vdot(G, dA) + np.vdot(G_Y, dY), abs=1e-7)


def test_the_penalty_is_free_of_the_overall_scale_and_a_large_one_gives_euclid(scaled):
    X, y = scaled("wine")
    one, other = (MCMLC(logdet_penalty=0.3).fit(X * unit, y) for unit in (1, 1e-6))
    assert_allclose(other.components_ * 1e-6, one.components_, atol=1e-6)
    stiff = MCML(logdet_penalty=1e5).fit(X, y)
    assert_allclose(stiff.get_mahalanobis_matrix() / stiff.euclidean_scale_, np.eye(13), atol=1e-3)


@pytest.mark.parametrize(
    ("X", "y", "limit"),
    [([[0], [0], [1], [1]], [0, 0, 1, 1], 1e3), ([[0], [2], [1], [3]], [0, 0, 1, 1], 1e-2)],
)
def test_the_scale_keeps_to_its_limits(X, y, limit):
    model = MCML(logdet_penalty=1).fit(X, y)
    assert model.converged_ and model.euclidean_scale_ * np.var(X) == pytest.approx(limit)


def test_no_bound_is_claimed_while_the_pairs_change(scaled):
    model = MCMLC(logdet_penalty=0.3).fit(*scaled("wine"))
    assert hasattr(model, "lower_bound_")
    assert not hasattr(model.set_params(refresh_every=5).fit(*scaled("wine")), "lower_bound_")


def test_too_many_tethers_for_cvxpy_are_refused(scaled):
    with pytest.raises(ValueError, match="21 tethered prototypes.*limit is 1.*lbfgs"):
        MCMLC(logdet_penalty=1, solver="cvxpy").fit(*scaled("sonar"))


def test_auto_takes_the_best_value_on_rows_that_it_held_out_and_the_larger_of_two():
    y = np.arange(80) % 2
    X = np.c_[y, 100 * np.random.default_rng(0).random(80), np.arange(80)]
    X = np.c_[X, np.random.default_rng(1).normal(0, 100, (80, 9))]  # so that no row has a near copy
    trained_on = []

    def path(rows, codes, penalties):
        trained_on.extend(rows[:, 2])
        return (np.eye(12)[[int(lam not in (0.3, 0.01))]] for lam in penalties)

    settings, _ = MCML()._validate_settings()
    assert validated_penalty(path, None, PENALTIES, X, y, settings) == 0.3
    assert (np.bincount(np.array(trained_on, dtype=int)) == 3).all()


def test_auto_then_fits_as_that_value_would_and_shows_a_bar(scaled, capsys):
    X, y = scaled("iris")
    model = MCMLC(logdet_penalty="auto", verbose=True).fit(X, y)
    assert "Choosing logdet_penalty" in capsys.readouterr().err
    fixed = MCMLC(logdet_penalty=model.logdet_penalty_).fit(X, y)
    assert_allclose(model.components_, fixed.components_)


@pytest.mark.slow
def test_auto_mends_the_harm_of_few_rows(scaled):
    X, y = (part[::2] for part in scaled("sonar"))
    folds = StratifiedKFold(4, shuffle=True, random_state=0)

    def accuracy(*steps):
        return cross_val_score(make_pipeline(*steps, KNeighborsClassifier()), X, y, cv=folds).mean()

    with pytest.warns(UserWarning):
        unpenalised = accuracy(MCMLA(max_iter=100))
    assert accuracy(MCMLA(logdet_penalty="auto")) > max(accuracy() - 0.01, unpenalised + 0.05)


@pytest.mark.parametrize("learner", [MCML, MCMLA, MCMLC])
@pytest.mark.parametrize("y", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 2, 3], list(range(8)) * 2])
@pytest.mark.slow
def test_auto_copes_with_tiny_classes(learner, y):
    X = np.random.default_rng(0).normal(size=(len(y), 6))
    model = learner(logdet_penalty="auto").fit(X, y)
    assert model.converged_ and model.logdet_penalty_ in PENALTIES
