"""Each of our learners passes its own model, and fails when it solves a neighbouring problem."""

import inspect

import numpy as np
import pytest

from dmlteach import MCML, MCMLA, MCMLC, TPDML
from dmlteach.baselines import ITML, LMNN, SCML, DMLEig
from dmlteach.checks import _command, check_solver, models
from dmlteach.checks.mcml.cases import draw

# The learner, the parameters that pose the problem, and a change to one of them.
LEARNERS = {
    "tpdml": (TPDML, {"n_neighbors": 2, "C": 0.5}, {"C": 5}),
    "mcml": (MCML, {}, {"trace_penalty": 0.05}),
    "mcmla": (MCMLA, {"alpha": 0.5}, {"alpha": 1}),
    "mcmlc": (MCMLC, {"alpha": 0.5, "beta": 0.3, "logdet_penalty": 0.2}, {"logdet_penalty": 1}),
    "lmnn": (LMNN, {"n_neighbors": 2, "ridge": 0.1}, {"mu": 0.1}),
    "itml": (ITML, {"n_pairs": 10, "gamma": 2}, {"gamma": 0.5}),
    "dml_eig": (DMLEig, {"n_neighbors": 2, "ridge": 0.1}, {"ridge": 1}),
    "scml": (SCML, {"n_neighbors": 2, "n_basis": 6, "beta": 0.01}, {"beta": 0.1}),
}


def answer(fitted):
    A = fitted.get_mahalanobis_matrix()
    return (A, fitted.prototypes_ @ A) if type(fitted) is MCMLC else getattr(fitted, "weights_", A)


@pytest.mark.filterwarnings("ignore::UserWarning")  # of small classes
@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.slow
def test_a_learner_passes_its_model(name, scaled):
    (learner, parameters, change), model = LEARNERS[name], getattr(models, name)
    X, y = scaled("iris")
    for rows in [draw(np.random.RandomState(1), 7), {"X": 3 * X[50::4], "y": y[50::4]}]:
        inputs = model.from_data(**rows, **parameters)
        right = answer(learner(tol=1e-5, max_iter=5000, **parameters).fit(**rows))
        check_solver(lambda found=right, **_: found, model, inputs).raise_if_failed()
    wrong = answer(learner(**parameters | change).fit(**rows))
    assert not check_solver(lambda **_: wrong, model, inputs, shrink=False)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_models_own_problems_can_be_judged(name):
    model, rng = getattr(models, name), np.random.default_rng(0)
    problems = [model.problems(rng, size) for size in (3, 8)]
    assert list(problems[0]) == list(inspect.signature(model).parameters)
    report = check_solver(lambda **_: None, model, problems, shrink=False)
    assert np.isfinite(report.to_frame()["optimum"]).all()


def test_the_models_reach_the_known_optima_of_wine(scaled):
    X, y = scaled("wine")
    for model, parameters, optimum in [
        (models.tpdml, {"C": 0.001}, 4.0270402),
        (models.mcmlc, {"alpha": 0.1, "beta": 0.1, "logdet_penalty": 0.1}, 2.98208981),
    ]:
        inputs = model.from_data(X, y, **parameters)
        (result,) = check_solver(lambda **_: None, model, inputs, shrink=False).results
        assert result.optimum == pytest.approx(optimum, rel=1e-6)


def test_the_command_lists_every_model():
    assert {*_command._MODELS} == {*LEARNERS, "qp"} == {*models.__all__} - {"distances"}
