import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from dmlteach import datasets, tpdml
from dmlteach.neighbors import neighborhoods

SOLVERS = ["auto", "cvxpy", "dual_cd", "working_set"]
OPTIMA = {
    "wine": {0.001: 4.0270402, 1: 543.94964, 1000: 344935.07},
    "sonar": {0.001: 4.1322476, 1: 1594.2949, 1000: 1512994.2},
}


def build_z(X, y):
    nearest = neighborhoods(X, y)
    return tpdml.triplet_matrix(X, nearest, tpdml.rotation(tpdml.triplet_scatter(X, nearest))[0])


@pytest.fixture(scope="module")
def wine(scaled):
    return build_z(*scaled("wine"))


def random_z(seed, T, m):
    """Rows of mixed sign, among them a zero row and a repeated one."""
    Z = np.random.default_rng(seed).normal(0.4, 1, (T, m))
    return np.vstack([Z, np.zeros(m), Z[0]])


def assert_certified(Z, C, solution, tol=1e-6):
    w, alpha = solution.w, solution.alpha
    assert solution.converged
    assert w.min() >= 0 and alpha.min() >= 0 and alpha.max() <= C
    P = w @ w / 2 + C * np.maximum(1 - Z @ w, 0).sum()
    D = alpha.sum() - np.sum(np.maximum(Z.T @ alpha, 0) ** 2) / 2
    assert solution.objective == pytest.approx(P, rel=1e-10)
    assert solution.gap == pytest.approx((P - D) / P, abs=1e-10)
    assert 0 <= solution.gap <= tol


@pytest.mark.parametrize("C", [0.001, 1, 1000])
@pytest.mark.parametrize(
    ("name", "solver"),
    [("sonar", "auto"), ("wine", "auto"), ("wine", "cvxpy"), ("wine", "working_set")],
)
def test_reference_optima(scaled, name, solver, C):
    Z = build_z(*scaled(name))
    solution = tpdml.solve(Z, C, solver, tol=1e-8)
    assert_certified(Z, C, solution, 1e-8)
    assert solution.objective == pytest.approx(OPTIMA[name][C], rel=5e-8)


@pytest.mark.parametrize("C", [0.001, 1])
def test_coordinate_descent_reaches_the_optimum_and_its_dual_never_falls(wine, C):
    solution = tpdml.solve(wine, C, "dual_cd")
    assert_certified(wine, C, solution)
    assert solution.objective == pytest.approx(OPTIMA["wine"][C], rel=1e-6)
    assert (np.diff(solution.history["dual"]) >= -1e-10).all()


@given(
    st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 6), st.sampled_from([0.01, 0.3, 3])
)
def test_the_solvers_agree_on_random_problems(seed, T, m, C):
    Z = random_z(seed, T, m)
    solutions = [tpdml.solve(Z, C, solver, max_iter=20_000) for solver in SOLVERS]
    for solution in solutions:
        assert_certified(Z, C, solution)
        assert solution.objective == pytest.approx(solutions[1].objective, rel=2e-6)
        assert np.linalg.norm(solution.w - solutions[1].w) <= 0.02 * np.linalg.norm(solution.w)


@given(
    st.integers(0, 10**6),
    st.integers(1, 9000),
    st.integers(1, 12),
    st.integers(-4, 4),
    st.sampled_from([0, 1, 4]),
    st.booleans(),
)
def test_auto_certifies_any_shape_and_its_objective_never_rises(seed, T, m, power, shift, whole):
    Z = random_z(seed, T, m) + shift  # a large shift makes every margin attainable
    Z = Z.round() if whole else Z  # whole numbers put many triplets exactly on the margin
    solution = tpdml.solve(Z, 10.0**power)
    assert_certified(Z, 10.0**power, solution)
    assert (np.diff(solution.history["objective"]) <= 1e-10 * solution.objective).all()


@given(st.integers(0, 10**6))
def test_the_gap_is_primal_less_dual(seed):
    Z, rng = random_z(seed, 20, 3), np.random.default_rng(seed)
    w, alpha = rng.random(3), 2 * rng.random(len(Z))
    expected = tpdml.primal(Z, 2, w) - tpdml.dual(Z, alpha)
    assert tpdml.duality_gap(Z, 2, w, alpha) == pytest.approx(expected)


def test_small_c_has_a_closed_form_up_to_its_threshold(wine):
    below, above = tpdml.solve(wine, 0.001146), tpdml.solve(wine, 0.001148)
    np.testing.assert_allclose(below.w, 0.001146 * wine.sum(axis=0))
    assert (below.alpha == 0.001146).all() and below.gap == 0
    assert above.alpha.min() < 0.001148


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_zero_row_costs_exactly_c(solver):
    Z = random_z(0, 30, 3)
    with_more = tpdml.solve(np.vstack([Z, np.zeros(3)]), 0.5, solver, tol=1e-9)
    assert with_more.objective - tpdml.solve(Z, 0.5, solver, tol=1e-9).objective == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("solver", ["dual_cd", "working_set"])
def test_a_warm_start_saves_steps(wine, solver):
    cold = tpdml.solve(wine, 10, solver)
    warm = tpdml.solve(wine, 10, solver, warm_start=cold)
    assert_certified(wine, 10, warm)
    assert len(warm.history["gap"]) < len(cold.history["gap"])


def test_a_stalled_solver_says_so():
    Z = build_z(*datasets.load("wine"))
    with pytest.warns(ConvergenceWarning, match="gap is .* tolerance is 1.00e-06.*Scale.*'auto'"):
        solution = tpdml.solve(Z, 1, "dual_cd", max_iter=20)
    assert not solution.converged and solution.gap > 1e-6
    assert_certified(Z, 1, tpdml.solve(Z, 1))


def test_a_tiny_gap_alone_certifies_nothing(wine):
    with pytest.warns(ConvergenceWarning, match="within 1%"):
        solution = tpdml.solve(wine * 1e-6, 1, lambda Z, C: np.zeros(Z.shape[1]))
    assert solution.gap < 1e-6 and not solution.converged


def test_the_advice_fits_the_case(wine):
    def advice(*arguments, **settings):
        with pytest.warns(ConvergenceWarning) as caught:
            tpdml.solve(*arguments, **settings)
        return str(caught[0].message).lower()

    own = advice(wine, 1, lambda Z, C: np.ones(12))
    assert "check_tpdml_solver" in own and "scale" not in own and "max_iter" not in own
    tiny_gap = advice(wine * 1e-9, 1, lambda Z, C: np.zeros(12))
    assert "scale" in tiny_gap and "raise tol" not in tiny_gap
    stalled = advice(wine, 1000, "dual_cd", max_iter=2)
    assert "max_iter" in stalled and "'auto'" in stalled and "scale" not in stalled


@pytest.mark.parametrize("with_alpha", [False, True])
def test_a_function_plugs_in_and_may_write_to_its_input(with_alpha):
    def own(Z, C):
        w = cp.Variable(Z.shape[1], nonneg=True)
        xi = cp.Variable(len(Z), nonneg=True)
        margins = Z @ w + xi >= 1
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins]).solve(
            cp.CLARABEL
        )
        Z[:] = 0
        return (w.value, margins.dual_value) if with_alpha else list(w.value)

    Z = random_z(1, 50, 2)
    assert_certified(random_z(1, 50, 2), 1, tpdml.solve(Z, 1, own))


@pytest.mark.parametrize(
    "answer", [None, [1.0], [1.0, np.nan], [1.0, -1.0], ([1.0, 1.0], [0.0]), "w"]
)
def test_an_unusable_answer_is_refused(answer):
    with pytest.raises(ValueError, match="Your solver must return w or"):
        tpdml.solve(random_z(1, 50, 2), 1, lambda Z, C: answer)


def test_cvxpy_refuses_a_large_problem():
    with pytest.raises(ValueError, match="300,000 triplets .* limit is .* solver='auto'"):
        tpdml.solve(np.ones((300_000, 2)), 1, "cvxpy")


def test_cvxpys_failure_is_never_used(wine, monkeypatch):
    with pytest.raises(RuntimeError, match="Clarabel.*Scale the features"):
        tpdml.solve(wine[:300] * 1e30, 1, "cvxpy")
    monkeypatch.setattr(cp.Problem, "status", cp.OPTIMAL_INACCURATE)
    with pytest.raises(RuntimeError, match="inaccurate.*not used"):
        tpdml.solve(wine[:30], 1, "cvxpy")
