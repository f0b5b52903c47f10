"""The rivals' building blocks, against plain NumPy and scikit-learn."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from dmlteach.baselines import _fisher, _impostors, _pairs

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 9))
def test_sums_over_pairs_match_outer_products(seed, d):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(12, d)), rng.normal(size=30) * rng.integers(0, 2, 30)
    pairs = rng.integers(0, 12, (30, 2), dtype=np.intp)
    V = X[pairs[:, 0]] - X[pairs[:, 1]]
    np.testing.assert_allclose(_pairs.squared_distances(X, pairs), np.sum(V**2, axis=1))
    expected = sum(weight * np.outer(v, v) for weight, v in zip(weights, V, strict=True))
    np.testing.assert_allclose(_pairs.scatter(X, pairs, weights), expected, atol=1e-11)


@given(seeds, st.integers(1, 6), st.sampled_from([1e-8, 1, 1e8]))
def test_the_search_finds_exactly_the_rows_in_reach_even_on_its_edge(seed, d, unit):
    rng = np.random.default_rng(seed)
    grid, codes = rng.integers(0, 5, (70, d)), rng.integers(0, 3, 70)
    reach = rng.integers(-1, 12, 70)
    inside = np.sum((grid[:, None] - grid) ** 2, axis=2) <= reach[:, None]
    found = _impostors.find_impostors(grid * unit, codes, reach * unit**2, np.inf)
    np.testing.assert_array_equal(found, np.argwhere(inside & (codes[:, None] != codes)))


def test_the_search_gives_up_past_its_limit_and_refuses_to_fill_the_memory(monkeypatch):
    X, codes, reach = np.zeros((2000, 1)), np.arange(2000) % 2, np.ones(2000)
    assert 100 < len(_impostors.find_impostors(X, codes, reach, 100)) < 2000 * 1000
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1e8, available=1e8))
    with pytest.raises(MemoryError, match="impostors.*sample of the rows"):
        _impostors.find_impostors(X, codes, reach, np.inf)


pair_sets = st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)))


@given(pair_sets, pair_sets)
def test_merge_is_an_ordered_union(first, second):
    lists = (np.array(sorted(pairs), dtype=np.intp).reshape(-1, 2) for pairs in (first, second))
    assert list(map(tuple, _impostors.merge(*lists).tolist())) == sorted(first | second)


def test_without_shrinkage_the_directions_are_fishers(monkeypatch):
    monkeypatch.setattr(_fisher, "_SHRINKAGE", 0)
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    X = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4)) + rng.normal(size=(3, 4))[y]
    expected = LinearDiscriminantAnalysis().fit(X, y).scalings_.T
    found = _fisher._fisher_directions([X[y == c] for c in range(3)])
    cosines = np.sum(found * expected, axis=1) / np.linalg.norm(expected, axis=1)
    np.testing.assert_allclose(np.abs(cosines), [1, 1])
