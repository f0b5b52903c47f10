import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from dmlteach import datasets
from dmlteach._support.threads import own_threads
from dmlteach.neighbors import knn_predict, leave_one_out_error, neighborhoods
from dmlteach.tpdml._estimators import _among
from tests.support.paths import forced


@pytest.fixture(autouse=True, scope="module", params=["plain", "compiled"])
def path(request):
    with forced(request.param):
        yield


def by_sorting(X, y, k):
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    lists = []
    for allowed in (y[:, None] == y, y[:, None] != y):
        masked = np.pad(
            np.where(allowed, distances, np.inf), [(0, 0), (0, k)], constant_values=np.inf
        )
        order = np.argsort(masked, axis=1, kind="stable")[:, :k]
        lists.append(np.where(np.isfinite(np.take_along_axis(masked, order, 1)), order, -1))
    return lists


@given(st.integers(0, 10**6), st.integers(1, 90), st.integers(1, 6), st.integers(1, 12))
def test_equals_a_stable_sort_on_data_full_of_ties(seed, n, d, k):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (n, d)), rng.integers(0, 4, n)
    np.testing.assert_array_equal(neighborhoods(X, y, k), by_sorting(X, y, k))


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 6), st.booleans())
def test_a_folds_neighbours_are_read_from_the_whole_sets(seed, size, k, in_order):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (60, 3)).astype(float), rng.integers(0, 3, 60)
    rows = np.sort(rng.permutation(60)[:size]) if in_order else rng.integers(0, 60, size)
    found = _among(rows, neighborhoods(X, y, 2 * k), X, y, k)
    np.testing.assert_array_equal(found, by_sorting(X[rows], y[rows], k))


@pytest.mark.parametrize("n_threads", [1, 2])
def test_equals_a_stable_sort_across_tiles(n_threads):
    X, y = (part[:1200] for part in datasets.load("letter"))
    with threadpool_limits(n_threads):
        np.testing.assert_array_equal(neighborhoods(X, y, 5), by_sorting(X, y, 5))


@pytest.mark.parametrize("change", [lambda X: X / 3 + 0.1, lambda X: X + 1e8, lambda X: X * 1e-30])
def test_rounding_does_not_break_ties(change):
    X, y = datasets.load("balance")
    np.testing.assert_array_equal(neighborhoods(change(X), y), by_sorting(X, y, 5))


@pytest.mark.parametrize("outlier", [1e4, 1e12, 1e40])
def test_stays_exact_where_single_precision_sees_no_difference(outlier):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)), rng.integers(0, 3, 200)
    X[0] = outlier
    for found, expected in zip(neighborhoods(X, y), by_sorting(X, y, 5), strict=True):
        np.testing.assert_array_equal(found[1:], expected[1:])


@pytest.mark.parametrize("k", [1, 2, 5])
def test_votes_as_scikit_learn_does(scaled, k):
    X, y = scaled("sonar")
    X, y = X[::-1], y[::-1]
    expected = KNeighborsClassifier(k).fit(X[::2], y[::2]).predict(X[1::2])
    np.testing.assert_array_equal(knn_predict(X[::2], y[::2], X[1::2], k), expected)


def test_leave_one_out_error_equals_a_loop(scaled):
    X, y = scaled("wine")
    nearest = [
        min((j for j in range(len(X)) if j != i), key=row.__getitem__)
        for i, row in enumerate(cdist(X, X))
    ]
    assert leave_one_out_error(X, y) == np.mean(y[nearest] != y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: neighborhoods([[0.0], [np.nan]], [0, 1]), "NaN or infinity, first at row 1"),
        (lambda: neighborhoods([[0.0], [1.0]], [0]), "one label for each of the 2 rows"),
        (lambda: neighborhoods([[0.0], [1.0]], [0, 1], 0), "n_neighbors"),
        (lambda: knn_predict([[0.0], [1.0]], [0, 1], [[0.0, 1.0]], 1), "1 columns"),
        (lambda: knn_predict([[0.0], [1.0]], [0, 1], [[0.0]], 3), "at most the 2 rows"),
        (
            lambda: knn_predict(
                pd.DataFrame({"a": [0], "b": 1}), [0], pd.DataFrame({"b": [1], "a": 0}), 1
            ),
            "same order.*queries.X.columns",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n", [100, 128, 161])
@pytest.mark.parametrize("n_threads", [1, 2])
def test_rows_that_search_themselves_over_many_tiles_find_what_a_sort_finds(
    n, n_threads, monkeypatch
):
    monkeypatch.setattr("dmlteach._fast.search._TILE", 16)
    rng = np.random.default_rng(n)
    X, y = rng.integers(0, 4, (n, 3)) / 3, np.r_[3, 4, 4, rng.integers(0, 3, n - 3)]
    with forced("plain"):
        expected = neighborhoods(X, y, 4), knn_predict(X, y, X[::2] + 0.1)
    with forced("compiled"), own_threads(n_threads):
        assert np.array_equal(neighborhoods(X, y, 4), expected[0])
        assert np.array_equal(knn_predict(X, y, X[::2] + 0.1), expected[1])
