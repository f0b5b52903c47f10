"""The four rivals, each against a cvxpy model of the problem in its docstring."""

import tracemalloc
import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale

from dmlteach._support.oracle import solve_with_clarabel
from dmlteach.baselines import ITML, LMNN, SCML, DMLEig
from dmlteach.metric import project_psd
from dmlteach.neighbors import neighborhoods


def blobs(seed, n=36, d=3, n_classes=3):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    return (rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y]) * rng.random(d), y


def distances(X, pairs, M):
    V = X[pairs[:, 0]] - X[pairs[:, 1]]
    return cp.sum(cp.multiply(V @ M, V), axis=1)


# Each takes M as a variable, to find the optimum, or as a constant, to recompute the objective.
def lmnn_objective(model, X, y, M):
    targets = model.target_pairs_
    T = np.array([(i, j, l) for i, j in targets for l in np.flatnonzero(y != y[i])])
    pull = cp.sum(distances(X, targets, M)) + model.trace_penalty_ * cp.trace(M)
    push = cp.sum(cp.pos(1 + distances(X, T[:, :2], M) - distances(X, T[:, ::2], M)))
    return (1 - model.mu) * pull + model.mu * push


def itml_objective(model, X, y, M):
    u, ell = model.bounds_
    # The best slack is the one nearest to 1 that meets its constraint.
    near = distances(X, model.similar_pairs_, M).value / u
    far = distances(X, model.dissimilar_pairs_, M).value / ell
    r = np.r_[np.maximum(near, 1), np.minimum(far, 1)]
    return cp.trace(M) - cp.log_det(M) + model.gamma * np.sum(r - np.log(r))


def budget(model, X, M):
    return cp.sum(distances(X, model.similar_pairs_, M)) + model.trace_penalty_ * cp.trace(M)


def dml_eig_objective(model, X, y, M):
    return cp.min(distances(X, model.dissimilar_pairs_, M))


def scml_objective(model, X, y, M):
    T = model.triplets_
    hinges = cp.pos(1 + distances(X, T[:, :2], M) - distances(X, T[:, ::2], M))
    return cp.sum(hinges) / len(T) + model.beta * cp.trace(M)  # tr M = Σ w, for unit vectors


OBJECTIVES = {
    LMNN: lmnn_objective,
    ITML: itml_objective,
    DMLEig: dml_eig_objective,
    SCML: scml_objective,
}


def optimum(model, X, y):
    M = cp.Variable((X.shape[1],) * 2, PSD=True)
    if isinstance(model, LMNN):
        problem = cp.Problem(cp.Minimize(lmnn_objective(model, X, y, M)))
    elif isinstance(model, ITML):
        (u, ell), near, far = model.bounds_, model.similar_pairs_, model.dissimilar_pairs_
        r = cp.Variable(len(near) + len(far))
        problem = cp.Problem(
            cp.Minimize(cp.trace(M) - cp.log_det(M) + model.gamma * cp.sum(r - cp.log(r))),
            [
                distances(X, near, M) <= u * r[: len(near)],
                distances(X, far, M) >= ell * r[len(near) :],
            ],
        )
    elif isinstance(model, DMLEig):
        # The optimum is tiny, so ask for the multiple of it that is near 1.
        unit = model.objective_
        least = dml_eig_objective(model, X, y, M)
        problem = cp.Problem(cp.Maximize(least), [unit * budget(model, X, M) <= 1])
    else:
        B, w = model.basis_, cp.Variable(len(model.basis_), nonneg=True)
        M = B.T @ cp.diag(w) @ B
        problem = cp.Problem(cp.Minimize(scml_objective(model, X, y, M)))
    solve_with_clarabel(problem, "", tol_gap_abs=2e-7, tol_gap_rel=2e-7, tol_feas=1e-7)
    # Clarabel's own value can be too good, since it may break the constraints by a hair.
    found = cp.Constant(project_psd(M.value))
    if isinstance(model, DMLEig):
        found = found / budget(model, X, found).value
    return OBJECTIVES[type(model)](model, X, y, found).value


def assert_honest(model, X, y):
    """The objective is that of the metric returned, and the gap covers the true error."""
    M = cp.Constant(model.get_mahalanobis_matrix())
    value, best = model.objective_, optimum(model, X, y)
    assert OBJECTIVES[type(model)](model, X, y, M).value == pytest.approx(value, rel=1e-8)
    error, size = value - best, value
    if isinstance(model, DMLEig):
        assert budget(model, X, M).value == pytest.approx(1)
        error, size = best - value, best
    elif isinstance(model, ITML):
        n_pairs = len(model.similar_pairs_) + len(model.dissimilar_pairs_)
        size -= X.shape[1] + model.gamma * n_pairs
    elif isinstance(model, LMNN):
        size = max(size, 1)
    assert model.lower_bound_ * (1 - 1e-6) <= best
    assert best <= getattr(model, "upper_bound_", np.inf) * (1 + 1e-6)
    assert error <= model.dual_gap_ * size + 1e-7 * value
    return error / size


@pytest.mark.parametrize(
    "model",
    [
        LMNN(),
        LMNN(0.9, n_neighbors=2),
        LMNN(0.1, ridge=1),
        ITML(),
        ITML(0.01),
        ITML(30, n_pairs=25),
        DMLEig(),
        DMLEig(1, n_neighbors=2),
        SCML(),
        SCML(0.01, n_neighbors=3, n_basis=10),
    ],
    ids=repr,
)
def test_a_tight_fit_reaches_the_optimum_of_cvxpy(model):
    X, y = blobs(0, n=24)
    model.set_params(tol=1e-5).fit(X, y)
    assert model.converged_ and abs(assert_honest(model, X, y)) <= 1e-5


@pytest.mark.parametrize("learner", OBJECTIVES)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    d=st.integers(1, 4),
    n_classes=st.integers(2, 3),
    max_iter=st.sampled_from([1, 2, 5, 100]),
)
def test_the_gap_is_honest_wherever_the_solver_stops(learner, seed, d, n_classes, max_iter):
    X, y = blobs(seed, 18, d, n_classes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = learner(max_iter=max_iter).fit(X, y)
    warned = any(warning.category is ConvergenceWarning for warning in caught)
    assert model.converged_ == (model.dual_gap_ <= model.tol) == (not warned)
    if not any("Euclidean" in str(warning.message) for warning in caught):
        try:
            assert_honest(model, X, y)
        except RuntimeError:  # Clarabel's answer is inaccurate, so there is nothing to compare with
            reject()


@pytest.mark.parametrize("learner", OBJECTIVES)
@pytest.mark.parametrize(
    "name", ["appendicitis", "balance", "ionosphere", "iris", "monk-2", "movement", "sonar", "wine"]
)
@pytest.mark.slow
def test_the_defaults_converge_on_the_small_sets(learner, name, scaled):
    model = learner().fit(*scaled(name))
    assert model.converged_
    if learner is not ITML:  # whose projections raise the dual, and may raise the primal too
        steps = np.diff(model.history_["objective"])
        assert np.all(steps >= 0 if learner is DMLEig else steps <= 0)


@pytest.mark.parametrize("learner", OBJECTIVES)
def test_wide_data_converges(learner):
    X, y = blobs(1, n=18, d=25)
    assert learner().fit(X, y).converged_


def test_the_pairs_and_triplets_are_the_nearest_neighbours():
    X, y = blobs(2)
    same, other = neighborhoods(X, y, 2)
    near = [[i, j] for i in range(len(X)) for j in same[i]]
    far = [[i, l] for i in range(len(X)) for l in other[i]]
    assert LMNN(n_neighbors=2).fit(X, y).target_pairs_.tolist() == near
    model = DMLEig(n_neighbors=2).fit(X, y)
    assert model.similar_pairs_.tolist() == near and model.dissimilar_pairs_.tolist() == far
    triplets = [[i, j, l] for i, j in near for l in other[i]]
    assert SCML(n_neighbors=2).fit(X, y).triplets_.tolist() == triplets


@pytest.mark.parametrize(("learner", "kind"), [(LMNN, "target"), (DMLEig, "similar")])
def test_the_ridge_is_a_multiple_of_the_mean_eigenvalue(learner, kind):
    X, y = blobs(3)
    model = learner(ridge=0.5).fit(X, y)
    i, j = getattr(model, f"{kind}_pairs_").T
    mean = np.linalg.eigvalsh((X[i] - X[j]).T @ (X[i] - X[j])).mean()
    assert model.trace_penalty_ == pytest.approx(0.5 * mean)


@pytest.mark.parametrize("learner", [LMNN, ITML, DMLEig])
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_unit_of_the_data_does_not_matter(learner, factor):
    X, y = blobs(4)
    expected = learner(tol=1e-4).fit(X, y).objective_
    assert learner(tol=1e-4).fit(X * factor, y).objective_ == pytest.approx(expected, rel=2e-4)


def test_lmnn_keeps_features_of_very_different_sizes():
    X, y = blobs(5)
    X = X * [1e7, 1, 1e-7]
    model = LMNN().fit(X, y)
    recomputed = lmnn_objective(model, model.transform(X), y, cp.Constant(np.eye(3)))
    assert recomputed.value == pytest.approx(model.objective_, rel=1e-6)


@pytest.mark.parametrize("seed", [14, 42, 48])
def test_lmnn_is_not_trapped_at_zero_by_one_feature_of_noise(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(10, 200)
    assert LMNN().fit(rng.normal(size=(n, 1)), rng.integers(0, 3, n)).converged_


def test_itml_draws_every_pair_in_the_end_and_each_once():
    X, y = blobs(6, n=9)
    model = ITML(n_pairs=2000).fit(X, y)
    pairs = [[i, j] for i in range(9) for j in range(i + 1, 9)]
    assert model.similar_pairs_.tolist() == [[i, j] for i, j in pairs if y[i] == y[j]]
    assert model.dissimilar_pairs_.tolist() == [[i, j] for i, j in pairs if y[i] != y[j]]


def test_itml_bounds_are_percentiles_of_the_squared_distances():
    X, y = blobs(7, n=100)
    d = np.sum((X[:, None] - X) ** 2, axis=2)[np.triu_indices(100, 1)]
    shares = [np.mean(d <= bound) for bound in ITML().fit(X, y).bounds_]
    assert shares == pytest.approx([0.05, 0.95], abs=0.005)


@pytest.mark.parametrize(("learner", "drawn"), [(ITML, "similar_pairs_"), (SCML, "basis_")])
def test_the_seed_decides_what_is_drawn(learner, drawn):
    X, y = blobs(8, n=90)
    seeds = (1, 1, 2, np.random.default_rng(1))
    first, again, *others = (getattr(learner(random_state=s).fit(X, y), drawn) for s in seeds)
    assert np.array_equal(first, again)
    assert not any(np.array_equal(first, other) for other in others)


def test_dml_eig_leaves_out_equal_rows_of_different_classes():
    X, y = blobs(9)
    X[1] = X[0]
    model = DMLEig().fit(X, y)
    assert [0, 1] not in model.dissimilar_pairs_.tolist() and model.objective_ > 0
    with pytest.warns(UserWarning, match="keeps the Euclidean metric.*copies"):
        assert np.array_equal(DMLEig().fit(0 * X, y).get_mahalanobis_matrix(), np.eye(3))


def test_scml_is_a_sparse_sum_over_its_basis(scaled):
    X, y = scaled("wine")
    loose, strict = (SCML(beta).fit(X, y) for beta in (1e-4, 3e-2))
    B, w = loose.basis_, loose.weights_
    np.testing.assert_allclose(np.linalg.norm(B, axis=1), 1)
    np.testing.assert_allclose(loose.get_mahalanobis_matrix(), B.T * w @ B, atol=1e-9)
    assert w.min() == 0 and 0 < np.count_nonzero(strict.weights_) < np.count_nonzero(w) < len(w) / 4


def test_scml_says_when_it_keeps_no_direction():
    with pytest.warns(UserWarning, match="keeps the Euclidean metric.*Lower beta") as caught:
        model = SCML(1e3).fit(*blobs(10))
    assert caught[0].filename == __file__
    assert model.converged_ and model.objective_ == 1 and not model.weights_.any()
    assert np.array_equal(model.get_mahalanobis_matrix(), np.eye(3))


@pytest.mark.parametrize(
    ("learner", "name", "values"),
    [
        (LMNN, "mu", [0, 1, 1.5, "half"]),
        (LMNN, "ridge", [-1, np.inf]),
        (LMNN, "max_iter", [None]),
        (ITML, "gamma", [0, np.inf]),
        (ITML, "n_pairs", [0, 2.5]),
        (ITML, "tol", [None]),
        (DMLEig, "ridge", [0]),
        (SCML, "beta", [0]),
        (SCML, "n_basis", [0]),
    ],
)
def test_bad_parameters_are_named(learner, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"{name} must be"):
            learner(**{name: value}).fit(*blobs(0))


def test_too_many_pairs_are_refused_at_once():
    with pytest.raises(MemoryError, match="Lower n_pairs"):
        ITML(n_pairs=10**13).fit(*blobs(0))


@pytest.mark.parametrize("learner", OBJECTIVES)
def test_n_components_keeps_the_principal_components_of_the_mapped_rows(learner):
    X, y = blobs(11, d=4)
    whole, short = learner().fit(X, y), learner(n_components=2).fit(X, y)
    expected = pdist(PCA(2).fit_transform(whole.transform(X)))
    np.testing.assert_allclose(pdist(short.transform(X)), expected, atol=1e-9 * expected.max())
    assert short.transform(X).shape == (36, 2) and len(short.get_feature_names_out()) == 2
    assert short.objective_ == whole.objective_


takes_pairs = pytest.mark.parametrize("learner", [ITML, DMLEig])


def some_pairs(seed, n_rows, n_pairs):
    similar, dissimilar = np.random.default_rng(seed).integers(n_rows, size=(2, n_pairs, 2))
    return {"similar": similar, "dissimilar": dissimilar}


@takes_pairs
@pytest.mark.parametrize("max_iter", [1, 1000])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_given_pairs_are_solved_as_given_and_certified(learner, max_iter):
    X, _ = blobs(12, n=20)
    similar = [[0, 1], [0, 1], [1, 0], [2, 5], [3, 9], [7, 4]]  # one pair three times
    dissimilar = [[2, 5], [0, 2], [6, 8], [6, 8], [10, 19], [4, 4]]  # one similar, one impossible
    model = learner(tol=1e-5, max_iter=max_iter).fit(X, similar=similar, dissimilar=dissimilar)
    assert model.similar_pairs_.tolist() == similar
    assert model.dissimilar_pairs_.tolist() == dissimilar[:-1]
    error = assert_honest(model, X, None)
    assert max_iter == 1 or (model.converged_ and abs(error) <= 1e-5)


@takes_pairs
def test_the_pairs_that_labels_give_yield_the_metric_that_labels_give(learner):
    X, y = blobs(13)
    tol = 1e-10 if learner is ITML else 1e-2  # ITML takes given pairs in another random order
    labelled = learner(tol=tol).fit(X, y)
    pairs = {"similar": labelled.similar_pairs_, "dissimilar": labelled.dissimilar_pairs_}
    M = learner(tol=tol).fit(X, **pairs).get_mahalanobis_matrix()
    np.testing.assert_allclose(M, labelled.get_mahalanobis_matrix(), atol=1e-4 * M.max())


@takes_pairs
def test_pairs_pass_through_a_pipeline_and_outrank_labels(learner):
    (X, y), pairs = blobs(14), some_pairs(0, 36, 15)
    expected = learner().fit_transform(minmax_scale(X), **pairs)
    routed = {f"{learner.__name__.lower()}__{kind}": rows for kind, rows in pairs.items()}
    for labels in (None, y):
        mapped = make_pipeline(MinMaxScaler(), learner()).fit_transform(X, labels, **routed)
        np.testing.assert_array_equal(mapped, expected)


@takes_pairs
@pytest.mark.parametrize("kind", ["similar", "dissimilar"])
@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "^{} is empty"),
        ([[0, 36]], r"^{}\[0, 1\] is 36, which is out of range"),
        ([[-1, 2]], "^{}.* out of range"),
        ([[0, 1.5]], "^{}.* not a whole number"),
        ([[0, 1, 2]], "^{} has shape"),
        (None, "needs pairs of both kinds"),
    ],
)
def test_unusable_pairs_are_refused_with_the_cause(learner, kind, pairs, message):
    with pytest.raises(ValueError, match=message.format(kind)):
        learner().fit(blobs(0)[0], **{**some_pairs(0, 36, 5), kind: pairs})


@takes_pairs
def test_pairs_that_say_nothing_are_not_passed_over_in_silence(learner):
    with pytest.warns(UserWarning, match="keeps the Euclidean metric") as caught:
        model = learner().fit(blobs(0)[0], similar=[[1, 1]], dissimilar=[[2, 2]])
    assert caught[0].filename == __file__
    assert np.array_equal(model.get_mahalanobis_matrix(), np.eye(3))


@takes_pairs
def test_memory_follows_the_given_pairs(learner):
    X, pairs = np.random.default_rng(0).random((5000, 32)), some_pairs(1, 5000, 50_000)
    learner(tol=1).fit(X[:100], **some_pairs(1, 100, 100))  # compiles
    tracemalloc.start()
    try:
        learner(tol=10).fit(X, **pairs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # the pairs' differences would take 26 MB, and all distances 200 MB
