import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmlteach import TPDML, tpdml
from dmlteach.neighbors import neighborhoods


def naive_triplets(X, y, k):
    for i in range(len(X)):
        by_distance = sorted(range(len(X)), key=lambda j: np.sum((X[i] - X[j]) ** 2))
        for j in [j for j in by_distance if y[j] == y[i] and j != i][:k]:
            for l in [l for l in by_distance if y[l] != y[i]][:k]:
                yield i, j, l


@given(
    st.integers(0, 10**6), st.lists(st.integers(1, 7), min_size=1, max_size=3), st.integers(1, 5)
)
def test_sigma_and_z_equal_a_triple_loop_small_classes_included(seed, sizes, k):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(len(sizes) + 1), [2, *sizes]))
    X, A = rng.normal(size=(len(y), 4)), rng.normal(size=(4, 3))
    triplets, Sigma, Z = list(naive_triplets(X, y, k)), np.zeros((4, 4)), []
    for i, j, l in triplets:
        Sigma += np.outer(X[i] - X[l], X[i] - X[l]) - np.outer(X[i] - X[j], X[i] - X[j])
        Z.append(((X[i] - X[l]) @ A) ** 2 - ((X[i] - X[j]) @ A) ** 2)

    nearest = neighborhoods(X, y, k)
    np.testing.assert_array_equal(tpdml.triplets(nearest), triplets)
    np.testing.assert_allclose(tpdml.triplet_scatter(X, nearest), Sigma, atol=1e-9)
    np.testing.assert_allclose(tpdml.triplet_matrix(X, nearest, A), Z, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "shape", "largest"),
    [("wine", (4450, 12), 853.86972), ("sonar", (5200, 31), 1387.8203)],
)
def test_reference_values_and_the_columns_of_z_sum_to_the_eigenvalues(scaled, name, shape, largest):
    X, y = scaled(name)
    nearest = neighborhoods(X, y)
    A, eigenvalues = tpdml.rotation(tpdml.triplet_scatter(X, nearest))
    Z = tpdml.triplet_matrix(X, nearest, A)
    assert Z.shape == shape
    assert eigenvalues[0] == pytest.approx(largest, rel=1e-7)
    np.testing.assert_allclose(A.T @ A, np.eye(shape[1]), atol=1e-12)
    np.testing.assert_allclose(Z.sum(axis=0), eigenvalues, rtol=1e-8)


def test_an_integer_keeps_eigenvectors_whatever_their_sign():
    Sigma = np.diag([-2.0, 1e-13, 3.0])
    assert tpdml.rotation(Sigma)[1].tolist() == [3.0]
    assert tpdml.rotation(Sigma, 3)[1].tolist() == [3.0, 0.0, -2.0]
    assert tpdml.rotation(-np.eye(2))[0].shape == (2, 0)


@pytest.mark.parametrize("n_components", [None, 3])
def test_wide_data_gets_the_rotation_of_the_full_sigma(n_components):
    X, y = np.random.default_rng(0).normal(size=(20, 50)), np.arange(20) % 2
    A, eigenvalues = tpdml.rotation(tpdml.triplet_scatter(X, neighborhoods(X, y)), n_components)
    model = TPDML(n_components=n_components).fit(X, y)
    np.testing.assert_allclose(model.rotation_, A, atol=1e-9)
    np.testing.assert_allclose(model.eigenvalues_, eigenvalues)


def test_neighborhoods_of_other_rows_are_refused(scaled):
    X, y = scaled("wine")
    with pytest.raises(ValueError, match="not those of X's 50 rows"):
        tpdml.triplet_matrix(X[:50], neighborhoods(X, y), np.eye(13))
