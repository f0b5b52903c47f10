import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmlteach import mcml
from dmlteach.checks import check_gradient, mcml_problems

RNG = np.random.default_rng(0)
B, SQUARE, WIDE = RNG.normal(size=(3, 3)), RNG.normal(size=(3, 3)), RNG.normal(size=(2, 3))
PSD = B @ B.T + np.eye(3)


def wavy(x):
    return np.sin(x).sum()


def log_det(A):
    """Reads one triangle only, and refuses what is not positive definite."""
    return 2 * np.log(np.diag(np.linalg.cholesky(A))).sum()


def nuclear_root(A):
    return (np.linalg.eigvalsh(A) ** 1.5).sum()


def root(A):
    values, vectors = np.linalg.eigh(A)
    return vectors * values**0.5 @ vectors.T


RIGHT = {
    "a number": (np.exp, np.exp, 0.3),
    "integers": (wavy, np.cos, [1, 2, 3]),
    "an inflection": (wavy, np.cos, np.zeros(2)),
    "three axes": (wavy, np.cos, RNG.normal(size=(2, 3, 2))),
    "a minimum": (lambda x: x @ x, lambda x: 2 * x, np.zeros(3)),
    "a kink": (lambda x: np.maximum(1 - x, 0).sum(), lambda x: -1.0 * (x < 1), [1.0, -2.0]),
    "a large constant": (lambda x: 1e8 + wavy(x), np.cos, [0.1, 0.2]),
    "a tiny function": (lambda x: 1e-30 * wavy(x), lambda x: 1e-30 * np.cos(x), [0.1, 0.2]),
    "mixed scales": (lambda x: np.log(x).sum(), lambda x: 1 / x, [1e-6, 1.0, 1e6]),
    "an unused entry": (lambda x: x[0] ** 2, lambda x: [2 * x[0], 0], [1.0, 1.0]),
    "float32": (lambda x: wavy(x.astype(np.float32)), np.cos, [0.1, 0.2]),
    "symmetric matrices only": (log_det, np.linalg.inv, PSD),
    "the edge of the domain": (nuclear_root, lambda A: 1.5 * root(A), np.diag([1.0, 0.0])),
    "symmetric x, general function": (lambda A: np.vdot(B, A), lambda A: B, np.eye(3)),
}

WRONG = {
    "sign": (wavy, lambda x: -np.cos(x), SQUARE, "gradient-sign"),
    "half": (wavy, lambda x: np.cos(x) / 2, SQUARE, "gradient-factor"),
    "minus twice": (wavy, lambda x: -2 * np.cos(x), SQUARE, "gradient-factor"),
    "a thousandth too long": (wavy, lambda x: 1.001 * np.cos(x), SQUARE, "gradient-factor"),
    "half, at a minimum": (lambda x: x @ x, lambda x: x, np.zeros(3), "gradient-factor"),
    "transposed": (wavy, lambda x: np.cos(x).T, SQUARE, "gradient-transpose"),
    "transposed, not square": (wavy, lambda x: np.cos(x).T, WIDE, "gradient-transpose"),
    "transposed at I": (lambda A: np.vdot(B, A), lambda A: B.T, np.eye(3), "gradient-transpose"),
    "sign or transpose": (lambda A: np.vdot(B - B.T, A), lambda A: B.T - B, SQUARE, None),
    "one number, another function": (np.sin, np.sin, 0.3, None),
    "zeros": (wavy, np.zeros_like, SQUARE, None),
    "not zero, for a constant": (lambda x: 1.0, np.ones_like, SQUARE, None),
    "a small entry": (lambda x: x @ [1e3, 1e-2], lambda x: [1e3, 2e-2], [1.0, 1.0], None),
    "off-diagonal doubled": (log_det, lambda A: np.linalg.inv(A) * (2 - np.eye(3)), PSD, None),
    "flattened": (wavy, lambda x: np.cos(x).ravel(), SQUARE, None),
    "None": (wavy, lambda x: None, SQUARE, None),
    "NaN": (wavy, lambda x: x * np.nan, SQUARE, None),
    "raises": (wavy, lambda x: x[99], SQUARE, None),
    "writes into x": (wavy, lambda x: np.cos(x, out=x), SQUARE, None),
    "the function returns an array": (np.sin, np.cos, SQUARE, None),
    "the function returns a pair": (lambda x: (wavy(x), np.cos(x)), np.cos, SQUARE, None),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_gradient_passes(name):
    check_gradient(*RIGHT[name]).raise_if_failed()


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_gradient_fails_with_its_own_diagnosis_or_none(name):
    *arguments, diagnosis = WRONG[name]
    report = check_gradient(*arguments)
    assert not report.passed and "FAILED" in str(report)
    assert report.diagnosis == diagnosis


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(-6, 6), st.integers(-6, 6))
def test_the_verdict_does_not_depend_on_units(seed, log_x, log_f):
    x = np.random.default_rng(seed).uniform(-1, 1, 4) * 10.0**log_x

    def function(x):
        return 10.0**log_f * wavy(x / 10.0**log_x)

    right = 10.0 ** (log_f - log_x) * np.cos(x / 10.0**log_x)
    assert check_gradient(function, lambda x: right, x).passed
    assert not check_gradient(function, lambda x: right * [1, 1, 1.001, 1], x).passed


def test_the_gradient_of_mcml_passes_at_the_tightest_tolerance():
    problem = mcml_problems()[4]

    def part(which):
        return lambda A: mcml.criterion(A, problem.X, problem.y)[which]

    check_gradient(part(0), part(1), PSD, tol=1e-7).raise_if_failed()


def test_symmetry_can_be_asked_for_or_refused():
    arguments = lambda A: np.vdot(B, A), lambda A: (B + B.T) / 2, np.eye(3)
    assert "moved together" in str(check_gradient(*arguments))
    assert check_gradient(*arguments, symmetric=True).passed
    assert not check_gradient(*arguments, symmetric=False).passed


def test_the_report_names_the_worst_entry_and_hands_back_the_differences():
    report = check_gradient(lambda x: x @ x, lambda x: 2 * x + [0, 1, 0], [1, 2, 3])
    assert "entry [1] is 5 where finite differences give 4" in str(report)
    np.testing.assert_allclose(report.first_failure.expected, [2, 4, 6])


def test_the_report_says_when_it_has_moved_the_point():
    assert "near x" in str(check_gradient(*RIGHT["a kink"]))


def test_a_noisy_function_gets_no_verdict():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="cannot judge"):
        check_gradient(lambda x: wavy(x) + rng.normal(), np.cos, [0.1, 0.2])


@pytest.mark.parametrize("x", [[], [np.nan], [1j], "x"])
def test_a_bad_point_is_refused(x):
    with pytest.raises(ValueError, match="finite real numbers"):
        check_gradient(wavy, np.cos, x)


def test_symmetry_needs_a_symmetric_point():
    with pytest.raises(ValueError, match="symmetric matrix"):
        check_gradient(wavy, np.cos, SQUARE, symmetric=True)
