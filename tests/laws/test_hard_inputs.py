"""Inputs that are known to break metric learners, given to every estimator."""

import _thread
import re
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from dmlteach import datasets
from dmlteach._support.outliers import wild_rows
from dmlteach._support.threads import own_threads
from tests.support.estimators import every_estimator, make

_rng = np.random.default_rng(0)
Y = np.arange(60) % 3
PIXELS = (_rng.normal(size=(60, 4)) * 25 + 100 + 30 * np.eye(4)[Y]).round()
X = PIXELS / 200


def fit_and_listen(name, X, y, **parameters):
    """Return the fitted model and its warnings, which must be ours and not NumPy's."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("error", RuntimeWarning)
        model = make(name, **parameters).fit(X, y)
    return model, [str(warning.message) for warning in caught]


def assert_usable(model, X):
    """The map is real and finite, and is the one that the metric and its distances describe."""
    L, mapped = model.components_, model.transform(X)
    assert mapped.dtype == np.float64 and np.isfinite(mapped).all()
    assert np.isfinite(model.objective_) and mapped.shape == (len(X), len(L))
    M, delta = model.get_mahalanobis_matrix(), X[1:] - X[0]
    np.testing.assert_allclose(
        np.sum((mapped[1:] - mapped[0]) ** 2, axis=1),
        np.einsum("ia,ab,ib->i", delta, M, delta),
        atol=1e-9 * np.abs(M).max() * np.abs(X).max() ** 2,
    )


def changed(array, where, value):
    copy = array.astype(float if isinstance(value, float) else object)
    copy[where] = value
    return copy


@every_estimator
def test_small_classes_get_one_warning_that_names_them(name):
    y = np.array(["one", "two", "two", *["five"] * 5, *["many", "more"] * 26])
    rows = changed(X, 2, 0.0)
    rows[2] = rows[1]
    model, messages = fit_and_listen(name, rows, y)
    assert_usable(model, rows)
    naming = [message for message in messages if "'one'" in message]
    assert len(naming) == 1 and "'many'" not in naming[0]
    if hasattr(model, "n_neighbors") and model.n_neighbors >= 5:
        assert "'two'" in naming[0] and "'five'" in naming[0]


@every_estimator
@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (X, np.zeros(60), "one class.*at least two"),
        (X[:0], Y[:0], "0 sample.*\n.*Pass X"),
        (changed(X, (3, 1), np.nan), Y, "NaN or infinity, first at row 3, column 1.*Drop"),
        (changed(X, (3, 1), -np.inf), Y, "NaN or infinity.*Drop"),
        (changed(X, (3, 1), "red"), Y, "red.*\n.*text columns"),
        (X * 1e200, Y, "as large as.*Scale"),
        (sparse.csr_array(X), Y, "sparse.*toarray"),
        (X, X[:, 0], "continuous.*Cut y"),
        (X, np.arange(60), "label of its own"),
        (X, changed(Y, 3, np.nan), "missing labels.*Drop"),
        (X, changed(Y, 3, None), "missing labels.*Drop"),
        (X, pd.Series([*Y[1:].astype(str), pd.NA], dtype="string"), "missing labels"),
        (X, ["a", "b", np.nan] * 20, "missing labels.*Drop"),
        (X, ("a", "b", None) * 20, "missing labels.*Drop"),
        (X.reshape(30, 2, 4), Y[:30], "groups of 2 points.*similar="),
        (X.reshape(20, 3, 4).tolist(), None, "groups of 3 points.*triplets="),
        (X, Y[1:], r"each of the 60 rows.*\(59,\)"),
        (X, None, "requires y"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_unusable_data_is_refused_with_cause_and_remedy(name, rows, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(name).fit(rows, y)


BAD_VALUES = {
    "C": [0, -1, np.nan, np.inf, "1"],
    "Cs": [(), (1, 0), 3],
    "cv": [1],
    "alpha": [0, 1.5, np.nan],
    "beta": [-1, np.nan],
    "solver": ["newton", None],
    "n_components": [0, 5, 1.5],
    "n_neighbors": [0, 2.5],
    "trace_penalty": [-1],
    "logdet_penalty": [-1, "best", np.inf],
    "refresh_every": [0],
    "max_iter": [0],
    "tol": [-1],
    "random_state": ["seed"],
}


@every_estimator
def test_bad_parameters_are_named_at_fit(name):
    random = name not in ("MCML", "LMNN", "DMLEig")
    for parameter in make(name).get_params():
        if parameter != "random_state" or random:
            for value in BAD_VALUES.get(parameter, []):
                model = make(name, **{parameter: value})
                with pytest.raises(ValueError, match=rf"\b{parameter}\b.* must "):
                    model.fit(X, Y)


@every_estimator
@pytest.mark.slow
def test_the_names_of_the_labels_do_not_matter(name):
    expected = make(name).fit(X, Y).components_
    words = np.array(["pear", "apple", "fig"])[Y]
    for y in (words, list(words), pd.Categorical(words), 1 - Y, Y.astype(float)):
        np.testing.assert_array_equal(make(name).fit(X, y).components_, expected)
    two = make(name).fit(X, (Y > 0).astype(int)).components_
    np.testing.assert_array_equal(make(name).fit(X, Y == 0).components_, two)


@every_estimator
@pytest.mark.slow
def test_the_type_of_the_array_does_not_matter(name):
    read_only = PIXELS.copy()
    read_only.flags.writeable = False
    forms = [PIXELS.astype(kind) for kind in (np.float64, np.uint8, int, np.float32)]
    forms += [PIXELS.tolist(), pd.DataFrame(PIXELS), read_only, np.asfortranarray(PIXELS)]
    expected = fit_and_listen(name, PIXELS.copy(), Y)[0].components_
    for rows in forms:
        np.testing.assert_array_equal(fit_and_listen(name, rows, Y)[0].components_, expected)
        np.testing.assert_array_equal(rows, PIXELS)


@every_estimator
@pytest.mark.parametrize(
    ("rows", "y"),
    [
        pytest.param(np.c_[X, np.full(60, 0.7)], Y, id="constant column"),
        pytest.param(np.c_[X, X[:, 0] + X[:, 1]], Y, id="sum of columns"),
        pytest.param(_rng.random((18, 30)), Y[:18], id="wide"),
        pytest.param(X[:, :1], Y, id="one feature"),
        pytest.param(np.r_[X, X[:20]], np.r_[Y, (Y[:20] + 1) % 3], id="one row, two labels"),
        pytest.param(np.ones((60, 3)), Y, id="all rows equal"),
        pytest.param(X[:3], [0, 0, 1], id="three rows"),
    ],
)
@pytest.mark.slow
def test_degenerate_data_gives_a_real_finite_psd_metric(name, rows, y):
    assert_usable(fit_and_listen(name, rows, y)[0], rows)


@every_estimator
def test_tight_classes_far_apart_give_a_metric_that_is_not_zero(name):
    y = Y % 2
    rows = X * 1e-3 + 100 * y[:, None]
    model, _ = fit_and_listen(name, rows, y)
    assert_usable(model, rows)
    assert model.pair_distance([rows[:2]])[0] > 1e-3


@every_estimator
@pytest.mark.parametrize(("where", "value"), [(7, 9999.0), ((7, 2), -9999.0), ([7, 40], 1e7)])
@pytest.mark.slow
def test_a_wild_row_is_named(name, where, value):
    rows = changed(X, where, value)
    model, messages = fit_and_listen(name, rows, Y, max_iter=20)
    assert_usable(model, rows)
    named = "Rows 7, 40 of X" if where == [7, 40] else "Row 7 of X"
    assert sum(named in message for message in messages) == 1


def test_a_small_class_far_away_and_the_bundled_sets_have_no_wild_rows():
    y = (np.arange(60) < 3).astype(int)
    for rows, labels in [(X + 1e4 * y[:, None], y), *map(datasets.load, ["wine", "magic"])]:
        assert not wild_rows(rows, np.unique(labels, return_inverse=True)[1])[0].size


@pytest.mark.parametrize("name", ["TPDML", "MCML", "MCMLA", "MCMLC"])
@pytest.mark.slow
def test_hundreds_of_tiny_classes_cost_no_more_than_their_rows(name):
    y = np.arange(1500) // 2
    rows = np.random.default_rng(0).normal(size=(750, 4))[y] + _rng.normal(size=(1500, 4))
    fit_and_listen(name, rows, y, max_iter=1)  # compiles
    tracemalloc.start()
    try:
        assert_usable(fit_and_listen(name, rows, y, max_iter=3)[0], rows)
        assert tracemalloc.get_traced_memory()[1] < 8e6  # rows × classes would be 9 MB
    finally:
        tracemalloc.stop()


@every_estimator
@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e6, 0), (1e-6, 0), (1, 1e8)])
@pytest.mark.slow
def test_bad_scaling_gives_the_optimum_or_a_warning(name, factor, offset):
    rows, y = (part[::2] for part in datasets.load("wine"))
    model, messages = fit_and_listen(name, rows * factor + offset, y)
    assert_usable(model, rows)
    if not model.converged_:
        assert any(
            re.search("[Ss]cal", message) and re.search(r"\de[-+]\d", message)
            for message in messages
        )
        return
    M = model.get_mahalanobis_matrix()
    assert M.any()
    if np.allclose(M / M.max(), np.eye(13), atol=1e-3):
        assert any(re.search("keeps the Euclidean metric.*scale", text) for text in messages)
    if offset and name != "MCMLC":  # which stops on progress, short of its optimum
        assert model.objective_ == pytest.approx(
            fit_and_listen(name, rows, y)[0].objective_, rel=1e-2
        )


@every_estimator
def test_too_few_iterations_are_reported(name, scaled):
    with pytest.warns(ConvergenceWarning, match=r"\de[-+]\d.*tolerance is \d"):
        model = make(name, max_iter=1).fit(*scaled("wine"))
    assert not model.converged_ and model.n_iter_ == 1


@every_estimator
def test_the_history_has_an_entry_an_iteration(name, capsys):
    model = make(name, verbose=True).fit(X, Y)
    assert model.converged_ and (np.diff([0, *model.history_["seconds"]]) >= 0).all()
    assert {len(values) for values in model.history_.values()} == {model.n_iter_}
    assert model.history_["objective"][-1] == pytest.approx(model.objective_)
    assert "it/s" in capsys.readouterr().err


@every_estimator
@pytest.mark.slow
def test_the_same_data_gives_the_same_result_on_any_number_of_threads(name, scaled, monkeypatch):
    rows, y = (part[:1300] for part in scaled("letter"))
    pools, results = [], []
    real_map = ThreadPoolExecutor.map
    monkeypatch.setattr(
        ThreadPoolExecutor, "map", lambda *given: pools.append(1) or real_map(*given)
    )
    for n_threads in (1, 1, 2):
        parameters = {"Cs": [1], "cv": 2} if name == "TPDMLCV" else {}
        parameters |= {"alpha": 0.9} if name == "MCMLA" else {}
        with own_threads(n_threads):
            results.append(fit_and_listen(name, rows, y, max_iter=2, **parameters)[0].components_)
        assert bool(pools) == (n_threads == 2 and name != "ITML")  # ITML's sweep is serial
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_allclose(results[0], results[2], atol=1e-8 * np.abs(results[0]).max())


@every_estimator
@pytest.mark.slow
def test_nothing_is_of_size_n_squared_d(name):
    rows, y = np.random.default_rng(1).random((300, 100)), np.arange(300) % 3
    fit_and_listen(name, rows, y, max_iter=1)  # compiles
    tracemalloc.start()
    try:
        fit_and_listen(name, rows, y, max_iter=5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6  # n²·d numbers would be 72 MB


@every_estimator
def test_what_cannot_fit_is_refused_at_once(name, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1e8, available=1e8))
    rows = np.random.default_rng(1).random((2500, 2500))
    with pytest.raises(MemoryError, match=r"needs about .* GB, and the limit is .* GB\. \w+"):
        make(name).fit(rows, np.arange(2500) % 2)


@every_estimator
@pytest.mark.timeout(120)
def test_ctrl_c_stops_a_fit_and_the_next_one_works(name):
    rng = np.random.default_rng(1)
    rows, y = rng.random((40_000, 30)), rng.integers(0, 4, 40_000)
    expected = make(name).fit(X, Y).components_
    before = [library["num_threads"] for library in threadpool_info()]
    model = make(name, alpha=0.01) if name in ("MCMLA", "MCMLC") else make(name)
    press = threading.Timer(0.15, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        press.start()
        try:
            while True:  # some fits are over sooner than a hand can move
                model.fit(rows, y)
        finally:
            press.cancel()
    assert [library["num_threads"] for library in threadpool_info()] == before
    np.testing.assert_array_equal(make(name).fit(X, Y).components_, expected)
