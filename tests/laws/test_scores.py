"""The scores of a search depend on neither the order of the rows nor the type of the labels."""

from decimal import Decimal
from itertools import permutations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmlteach.neighbors import knn_predict, neighborhoods, retrieval_scores
from tests.support.paths import PATHS, forced

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")
every_path = pytest.mark.parametrize("path", PATHS)
seeds = st.integers(0, 10**6)


def over_all_orders(X, y, queries, labels, ks):
    """The mean scores of a stable sort, over all orders of the rows. For whole numbers."""
    scores = []
    for i, (query, label) in enumerate(
        zip(*(X, y) if queries is None else (queries, labels), strict=True)
    ):
        distances, is_hit = ((X - query) ** 2).sum(axis=1).tolist(), (y == label).tolist()
        rows = [row for row in range(len(X)) if queries is not None or row != i]
        if R := sum(is_hit[row] for row in rows):
            for order in permutations(rows):
                hits = [is_hit[row] for row in sorted(order, key=distances.__getitem__)]
                places = [place for place, hit in enumerate(hits[:R], 1) if hit]
                average = sum(count / place for count, place in enumerate(places, 1)) / R
                scores.append([hits[0], len(places) / R, average, *(any(hits[:k]) for k in ks)])
    names = ["precision_at_1", "r_precision", "map_at_r", *(f"recall_at_{k}" for k in ks)]
    return dict(zip(names, np.mean(scores, axis=0), strict=True))


def lattice(rng, n, n_classes=3, side=3):
    return rng.integers(side, size=(n, 2)), rng.integers(n_classes, size=n)


@settings(max_examples=60)
@given(seeds, st.integers(4, 6), st.booleans(), st.sampled_from([(), (2,), (3, 1, 9)]))
def test_each_score_is_the_mean_over_all_orders_of_the_rows(seed, n, has_queries, ks):
    rng = np.random.default_rng(seed)
    X, y = lattice(rng, n, side=rng.integers(1, 4))
    queries, labels = (lattice(rng, 3)[0], y[:3]) if has_queries else (None, None)
    expected = over_all_orders(X, y, queries, labels, ks)
    asked = (queries / 10, labels) if has_queries else ()
    for path in PATHS:
        with forced(path):  # tenths round, which must break no tie
            scores = retrieval_scores(X / 10, y, *asked, recall_at=ks)
        assert scores == pytest.approx(expected, abs=1e-12) and list(scores) == list(expected)


@every_path
@settings(max_examples=15)
@given(seeds, st.sampled_from([1, 0.1, 1e-30, 1e-200, 1e40]), st.sampled_from([0, 1e4, -1e8]))
def test_order_units_and_origin_change_no_score(path, seed, unit, origin):
    rng = np.random.default_rng(seed)
    (X, y), order = lattice(rng, 90, 7, side=6), rng.permutation(90)
    expected = retrieval_scores(X, y)
    moved = X * unit if origin == 0 else (X + origin) * 2.0 ** np.round(np.log2(unit))
    with forced(path):
        assert retrieval_scores(moved[order], y[order]) == pytest.approx(expected, abs=1e-12)


@every_path
@pytest.mark.parametrize("noise", [0, 3e-16])
def test_rows_at_one_point_score_what_chance_scores(path, noise):
    """The noise is that of a matrix product, which rounds a row by its place in the matrix."""
    y = np.repeat([0, 1], [90, 10])
    X = np.array([0.3, -7.0, 2.0]) * (1 + noise * y[:, None])
    with forced(path):
        scores = retrieval_scores(X, y)
    chance = 0.9 * 89 / 99 + 0.1 * 9 / 99
    assert [scores["precision_at_1"], scores["r_precision"]] == pytest.approx([chance] * 2)
    no_hit = (0.9 * comb(10, 5) + 0.1 * comb(90, 5)) / comb(99, 5)
    assert scores["recall_at_5"] == pytest.approx(1 - no_hit)
    assert scores == pytest.approx(retrieval_scores(np.zeros((100, 1)), y[::-1]))


@every_path
def test_copies_of_a_row_still_tie_after_a_linear_map(path):
    rng = np.random.default_rng(0)
    rows, L, y = rng.normal(size=(5, 13)), rng.normal(size=(13, 13)), rng.integers(3, size=103)
    copies = rng.integers(5, size=103)
    with forced(path):
        scores = retrieval_scores(rows[copies] @ L.T, y)
    assert scores == pytest.approx(retrieval_scores((rows @ L.T)[copies], y), abs=1e-12)


@every_path
def test_a_huge_feature_that_rows_share_makes_no_tie(path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 2)), rng.integers(3, size=50)
    expected = retrieval_scores(X, y)
    with forced(path):
        assert retrieval_scores(np.c_[X, np.full(50, 1.7e18)], y) == pytest.approx(expected)


WHOLE = [int, np.uint8, float, np.float32, np.float16, object, "category", "Int64"]


@given(seeds, st.sampled_from(WHOLE), st.sampled_from(WHOLE))
def test_whole_labels_match_in_any_two_types(seed, ours, theirs):
    rng = np.random.default_rng(seed)
    (X, y), (queries, labels) = lattice(rng, 20), lattice(rng, 20, 4)
    y_as, labels_as = pd.Series(y).astype(ours), pd.Series(labels).astype(theirs)
    assert retrieval_scores(X, y_as, queries, labels_as) == retrieval_scores(X, y, queries, labels)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda y: y / 10, lambda y: np.float32(y / 10)),
        (lambda y: np.float16(y / 10), lambda y: y / 10),
        (lambda y: pd.Categorical(np.float32(y / 10)), lambda y: (y / 10).tolist()),
        (lambda y: y * 10**8 + 1, lambda y: np.float32(y * 10**8 + 1)),
        (lambda y: y.astype(str), lambda y: pd.Categorical(y.astype(str), list("3210"))),
    ],
)
def test_other_labels_match_too(ours, theirs):
    rng = np.random.default_rng(0)
    (X, y), (queries, labels) = lattice(rng, 20), lattice(rng, 20, 4)
    expected = retrieval_scores(X, y, queries, labels)
    assert retrieval_scores(X, ours(y), queries, theirs(labels)) == expected


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        ([0, 1], ["0", "1"]),
        (["a", "b"], [b"a", b"b"]),
        ([0.5, 0.1], np.float32([0.5, 0.1]).tolist()),
        ([0.5, 0.3], [0.5, 0.1 * 3]),
        ([0.5, 0.1], [Decimal("0.5"), Decimal("0.1")]),
        ([2**24, 2**24 + 1], np.float32([2**24, 2**24 + 1])),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(y, labels):
    with pytest.raises(ValueError, match="same type"):
        retrieval_scores([[0], [1]], y, [[0], [0]], labels)


@pytest.mark.parametrize("unit", [1e-170, 1e-310])
def test_units_whose_squares_underflow_change_no_search(unit):
    X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 3
    np.testing.assert_array_equal(neighborhoods(X * unit, y), neighborhoods(X, y))
    votes = knn_predict(X[9:] * unit, y[9:], X[:9] * unit)
    np.testing.assert_array_equal(votes, knn_predict(X[9:], y[9:], X[:9]))
