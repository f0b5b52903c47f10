"""The criterion, the anchors and the pairs, against loops, finite differences and closed forms."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from dmlteach._fast import softmax as _kernels
from dmlteach.mcml import (
    Anchors,
    anchor_criterion,
    anchor_pairs,
    anchors,
    criterion,
    optimality,
)
from dmlteach.mcml.objective import evaluate
from tests.support.paths import PATHS, forced

SHARES = [(1, 1), (0.3, 1), (0.8, 1), (0.3, 0.2), (1, 0.15), (0.8, 0.01)]


def small_problem(seed, alpha, beta, d=3):
    """Classes of 11, 7, 2 and 1 rows; the anchors have moved since their pairs were picked."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(list("abcd"), [11, 7, 2, 1]))
    X, L = rng.normal(size=(len(y), d)), rng.normal(size=(d, d))
    start = anchors(X, y, alpha)
    Y = start.Y + 0.3 * rng.normal(size=start.Y.shape)
    return L.T @ L, Y, X, anchor_pairs(start, X, y, beta)


def double_loop(A, Y, X, same, other):
    """The paper's formulas, a pair at a time."""
    J, G, G_Y = 0.0, np.zeros_like(A), np.zeros_like(Y)
    counted = [i for i in range(len(Y)) if len(same(i))]
    for i in counted:
        distance = {j: (Y[i] - X[j]) @ A @ (Y[i] - X[j]) for j in [*same(i), *other(i)]}
        log_total = logsumexp([-d for d in distance.values()])
        J += log_total
        for j, d in distance.items():
            p0, p = (j in same(i)) / len(same(i)), np.exp(-d - log_total)
            J += p0 * d
            G += (p0 - p) * np.outer(Y[i] - X[j], Y[i] - X[j])
            G_Y[i] += (p0 - p) * 2 * A @ (Y[i] - X[j])
    return J / len(counted), G / len(counted), G_Y / len(counted)


def assert_all_close(ours, theirs, tol=1e-11):
    for one, other in zip(ours, theirs, strict=True):
        assert_allclose(one, other, rtol=0, atol=tol * max(1, np.abs(other).max()))


@given(
    st.integers(0, 999), st.sampled_from(SHARES), st.sampled_from([0, 1, 1e3]), st.integers(1, 9)
)
def test_criterion_and_gradients_equal_a_double_loop(seed, shares, size, d):
    A, Y, X, pairs = small_problem(seed, *shares, d)
    expected = double_loop(size * A, Y, X, pairs.same, pairs.other)
    for path in PATHS:
        with forced(path):
            assert_all_close(anchor_criterion(size * A, Y, X, pairs), expected, 1e-10)
    assert expected[0] >= pairs.entropy - 1e-12


def test_mcml_criterion_equals_a_double_loop_over_the_other_rows():
    A, _, X, _ = small_problem(0, 1, 1)
    y, rows = np.minimum(np.arange(21) // 5, 4), np.arange(21)
    expected = double_loop(
        A, X, X, lambda i: rows[(y == y[i]) & (rows != i)], lambda i: rows[y != y[i]]
    )
    assert_all_close(criterion(A, X, y), expected[:2])


@pytest.mark.parametrize("shares", SHARES)
def test_gradients_equal_finite_differences(shares):
    A, Y, X, pairs = small_problem(1, *shares)
    _, G, G_Y = anchor_criterion(A, Y, X, pairs)

    def slopes(J, at):
        steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
        return np.reshape([(J(at + step) - J(at - step)) / 2e-6 for step in steps], at.shape)

    assert_allclose(G, slopes(lambda A: anchor_criterion(A, Y, X, pairs)[0], A), atol=1e-7)
    assert_allclose(G_Y, slopes(lambda Y: anchor_criterion(A, Y, X, pairs)[0], Y), atol=1e-7)


@pytest.mark.parametrize("beta", [1, 0.1])
def test_kernels_equal_the_plain_version_over_many_tasks_and_threads(scaled, monkeypatch, beta):
    for name, value in {"_TILE": 1, "_TASK": 5000, "_WAVE": 3}.items():
        monkeypatch.setattr(_kernels, name, value)
    X, y = scaled("ionosphere")
    pairs = anchor_pairs(anchors(X, y, 1), X, y, beta)
    arguments = np.eye(X.shape[1]), X, X, pairs
    with threadpool_limits(1):
        alone = _kernels.evaluate(*arguments)
    with threadpool_limits(2):
        shared = _kernels.evaluate(*arguments)
    assert_all_close(alone, evaluate.plain(*arguments), 1e-13)
    assert_all_close(shared, alone, 1e-15)


def test_the_exponential_is_as_accurate_as_it_says():
    x = np.concatenate([-np.linspace(0, 60, 5001), [-1e300, -np.inf]])
    ours = x + 3
    total = _kernels._exponentiate(ours, 3.0)
    assert_allclose(ours, np.exp(x), rtol=0, atol=2e-14)
    assert total == pytest.approx(np.exp(x).sum(), rel=1e-14)


@pytest.mark.parametrize(
    ("name", "J"), [("iris", 4.66844573), ("wine", 4.81063840), ("balance", 6.40361164)]
)
def test_euclidean_reference_values_wherever_the_origin_is(scaled, name, J):
    X, y = scaled(name)
    for origin in (0, 1e7):
        assert criterion(np.eye(X.shape[1]), X + origin, y)[0] == pytest.approx(J, abs=1e-8)


def test_optimality_is_free_of_units_and_sees_both_conditions():
    X = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])  # white already
    B = np.array([[1e4, 3], [0, 1e-3]])
    inverse = np.linalg.inv(B)
    for A, G, expected in [((1, 0), (0, 5), 0), ((1, 0), (0, -2), 2), ((3, 0), (1, 0), 3)]:
        A, G = np.diag(A), np.diag(G)
        assert optimality(A, G, X) == pytest.approx(expected, abs=1e-12)
        mapped = optimality(inverse @ A @ inverse.T, B.T @ G @ B, X @ B)
        assert mapped == pytest.approx(expected, abs=1e-6)


def test_anchors_are_good_k_means_centres_of_each_class(scaled):
    X, y = scaled("wine")
    Y, labels, rows = anchors(X, y, 0.1)
    assert (rows == -1).all()
    for c in np.unique(y):
        members, centres = X[y == c], Y[labels == c]
        assert len(centres) == round(0.1 * len(members))
        distances = cdist(members, centres, "sqeuclidean")
        nearest = distances.argmin(axis=1)
        assert_allclose(centres, [members[nearest == i].mean(axis=0) for i in range(len(centres))])
        reference = KMeans(len(centres), n_init=3, random_state=0).fit(members).inertia_
        assert distances.min(axis=1).sum() < 1.2 * reference
    assert not np.allclose(Y, anchors(X, y, 0.1, random_state=1).Y)


def test_anchors_on_a_lattice_do_not_depend_on_rounding(scaled):
    X, y = scaled("balance")
    noise = 1e-15 * np.random.default_rng(0).normal(size=X.shape)
    assert_allclose(anchors(X + noise, y, 0.2).Y, anchors(X, y, 0.2).Y, atol=1e-12)


def test_a_class_that_keeps_all_its_rows_names_them_and_repeated_rows_are_no_trouble():
    X, y = np.array([[5.0]] * 6 + [[1], [2]]), [0] * 6 + [1, 1]
    start = anchors(X, y, 0.8)
    assert start.Y.ravel().tolist() == [5] * 5 + [1, 2]
    assert start.rows.tolist() == [-1] * 5 + [6, 7]
    assert anchor_pairs(start, X, y).same(5).tolist() == [7]
    assert_array_equal(anchors(X[::-1], y, 1).Y, X[::-1])


@pytest.mark.parametrize("beta", [0.0001, 0.008, 0.02, 0.1, 0.6, 1])
def test_pairs_are_the_nearest_of_each_kind_and_ties_go_to_the_lower_row(scaled, beta):
    X, y = scaled("balance")
    rows = np.arange(0, len(X), 9)
    pairs = anchor_pairs(Anchors(X[rows] / 3, y[rows], rows), X / 3, y, beta)
    k, n_same, n_pairs = max(1, round(beta * len(X))), [], 0
    for i, row in enumerate(rows):
        order = np.argsort(((X - X[row]) ** 2).sum(axis=1), kind="stable")  # exact: quarters
        same, other = order[(y[order] == y[row]) & (order != row)], order[y[order] != y[row]]
        assert_array_equal(pairs.same(i), np.sort(same[:k]))
        assert_array_equal(pairs.other(i), np.sort(other[:k]))
        n_same.append(len(same[:k]))
        n_pairs += len(same[:k]) + len(other[:k])
    assert pairs.n_pairs == n_pairs
    assert pairs.entropy == pytest.approx(np.mean(np.log(n_same)))


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.1, 0.1)])
def test_no_array_of_all_pairs_is_formed(alpha, beta):
    X, y = np.random.default_rng(0).normal(size=(5000, 16)), np.arange(5000) % 3

    def work(X, y):
        start = anchors(X, y, alpha)
        anchor_criterion(np.eye(16), start.Y, X, anchor_pairs(start, X, y, beta))

    work(X[:1200], y[:1200])  # compiles
    with threadpool_limits(1):
        tracemalloc.start()
        work(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 15e6  # 5,000 × 5,000 takes 200 MB, and 500 × 5,000 takes 20


def test_bad_arguments_are_named():
    A, Y, X, pairs = small_problem(0, 0.3, 0.2)
    y = np.arange(21) % 2
    start = anchors(X, y, 0.3)
    for call, message in [
        (lambda: criterion(np.eye(2), X, y), r"A must .* \(3, 3\)"),
        (lambda: criterion(A, X, np.arange(21)), "at least two rows"),
        (lambda: anchor_criterion(A, Y[1:], X, pairs), "Y must have a row for each anchor"),
        (lambda: anchor_criterion(A, Y, X[1:], pairs), "made for 21 rows"),
        (lambda: anchor_criterion(A, Y, X, [(0, 1)]), "anchor_pairs"),
        (lambda: anchors(X, y, 0), "alpha"),
        (lambda: anchors(X, y, 0.5, random_state="x"), "random_state"),
        (lambda: anchor_pairs(start, X, y, 1.5), "beta"),
        (lambda: anchor_pairs(start.Y, X, y), "Anchors"),
        (lambda: anchor_pairs(start, X, y + 1), "do not belong"),
        (lambda: anchor_pairs(start._replace(rows=start.rows + 1), X, y), "do not belong"),
        (lambda: optimality(A, A[:2], X), "G must"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
