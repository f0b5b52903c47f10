"""The built-in problems for a TPDML solver: made by hand, generated, and from real data."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from sklearn.preprocessing import minmax_scale

from dmlteach import datasets, tpdml
from dmlteach._support.validation import Floats, check_choice
from dmlteach.checks.tpdml.problem import TPDMLProblem
from dmlteach.neighbors import neighborhoods

_NOTES = {
    "one triplet": "The shortest w that meets the margin is z / (z.z), so alpha = 0.8.",
    "alpha reaches C": "The margin would need alpha = 400, so alpha stops at C, and w = C z.",
    "w >= 0 binds": "The second weight would go negative, so the first meets the margin alone.",
    "small C": "Both margins stay violated, so each alpha is C, and w is C times the rows' sum.",
    "rows pull apart": "Both margins are met exactly, with alpha = (1, 1).",
    "a margin to spare": "The w that meets the first margin clears the second: alpha = (0.8, 0).",
    "no weight helps": "Both columns sum to less than 0, so w = 0, and each alpha is C.",
    "a row is zero": "It costs C whatever w is. Its alpha is C; do not divide by its length.",
    "rows repeat": "Every copy of a row counts. Each alpha is C, and w is C times the rows' sum.",
    "large C": "The first and last margins are met exactly, with alpha = (23, 0, 18).",
    "small units": "Like 'one triplet', with z a hundredth as long: w is a hundred times longer.",
    "large units": "Like 'one triplet', with z a hundred times as long.",
    "one row, fifty times": "The alphas sum to 0.8. Fifty steps, each sized for one, overshoot.",
    "alpha must fall": "Copies of 'a margin to spare'. An alpha that rose too soon must go back.",
    "every row matters": "Each row has a weight to itself, which stays 0 if that row is skipped.",
    "mixed signs": "Random rows, with some weights held at 0.",
    "unequal classes": "Classes of 40, 6 and 2 rows; k = 3.",
    "iris": "Min-max scaled; k = 2.",
    "wine, small C": "Min-max scaled; k = 5. Each alpha is C.",
    "wine": "Min-max scaled; k = 5.",
    "iris, large C": "Min-max scaled; k = 3.",
    "wine, large C": "Min-max scaled; k = 5.",
    "wine, unscaled": "The columns of Z differ vastly in size.",
    "wine times 0.001": "P is nearly constant, so even w = 0 has a tiny gap. Stop on w as well.",
    "iris in tiny units": "The problem 'iris' again, with w a million times longer.",
    "iris in huge units": "The problem 'iris' again, with w a million times shorter.",
}


def tpdml_problems(which: str = "default") -> list[TPDMLProblem]:
    """Return the built-in problems of the set "default" or "stress", the simplest first.

    Examples
    --------
    >>> tpdml_problems()[0]
    <TPDMLProblem 'one triplet': 1 x 2, C = 1>
    """
    check_choice("A set of problems", which, ("default", "stress"))
    return [*by_hand(), *_generated(), *_larger()] if which == "default" else [*_stress()]


@functools.cache
def by_hand() -> tuple[TPDMLProblem, ...]:
    """The problems that can be worked with a pencil."""
    inputs: dict[str, tuple[list[list[float]], float]] = {
        "one triplet": ([[1, 0.5]], 1),
        "alpha reaches C": ([[0.04, 0.03]], 100),
        "w >= 0 binds": ([[1, -1]], 2),
        "small C": ([[2, -1], [-1, 2]], 0.1),
        "rows pull apart": ([[2, -1], [-1, 2]], 2),
        "a margin to spare": ([[1, 0.5], [2, 2]], 1),
        "no weight helps": ([[-2, 1], [1, -2]], 0.5),
        "a row is zero": ([[0, 0], [1, 0.5]], 1),
        "rows repeat": ([[1, 0], [0, 1], [1, 0], [1, 0]], 0.25),
        "large C": ([[1, -1], [2, 1], [-1, 1.5]], 100),
    }
    return _noted(inputs)


@functools.cache
def _larger() -> tuple[TPDMLProblem, ...]:
    # Unlike Generator's, RandomState's stream is the same in every version of NumPy.
    random = np.random.RandomState(0)
    one_each = random.permutation(np.diag(random.uniform(0.9, 1.1, 23)))
    mixed = random.normal([0.6, 0.4, 0.2, -0.1, -0.3], 0.5, (40, 5))
    y = np.repeat([0, 1, 2], [40, 6, 2])
    unequal = triplet_matrix(minmax_scale(random.normal(2 * np.eye(4)[y])), y, 3)
    wine = _real("wine", 5)
    pair = np.array([[2, 2], [1, 0.5]])
    inputs = {
        "small units": ([[1e-2, 5e-3]], 1e4),
        "large units": ([[100, 50]], 1e-4),
        "one row, fifty times": (np.tile([1, 0.5], (50, 1)), 1),
        "alpha must fall": (block_diag(*[pair, pair[::-1]] * 4), 1),
        "every row matters": (one_each, 0.5),
        "mixed signs": (mixed, 0.5),
        "unequal classes": (unequal, 1),
        "iris": (_real("iris", 2), 1),
        "wine, small C": (wine, 0.001),
        "wine": (wine, 0.02),
    }
    return _noted(inputs)


@functools.cache
def _stress() -> tuple[TPDMLProblem, ...]:
    inputs = {
        "iris, large C": (_real("iris", 3), 1000),
        "wine, large C": (_real("wine", 5), 1000),
        "wine, unscaled": (triplet_matrix(*datasets.load("wine"), 5), 1),
        "wine times 0.001": (_real("wine", 5) * 1e-6, 1),
        "iris in tiny units": (_real("iris", 2) * 1e-6, 1e12),
        "iris in huge units": (_real("iris", 2) * 1e6, 1e-12),
    }
    return _noted(inputs, stress=True)


@functools.cache
def _generated() -> tuple[TPDMLProblem, ...]:
    random, problems = np.random.RandomState(0), []
    for k in range(48):
        problems.append(TPDMLProblem(f"generated {k}", **draw(random, 1 + k // 4)))
        problems[-1]._generated = True
    return tuple(problems)


def draw(rng: Any, size: int) -> dict[str, Any]:
    """Draw a Z and a C: tall, wide or of one column, in any units, and often degenerate."""
    while True:
        shapes = [(3 * size, 1), (1 + size // 3, 3 * size), (size, size), (3 * size, 1 + size // 2)]
        T, m = shapes[rng.choice(len(shapes))]
        Z = rng.normal(rng.uniform(-0.5, 1, m), 1, (T, m))
        Z = [
            Z,
            Z[rng.choice(T, T)],  # repeated rows
            Z[:, rng.choice(m, m)],  # repeated columns, and so a low rank
            Z * (rng.uniform(size=(T, m)) < 0.6),  # zeros, even whole rows and columns of them
            Z * 10 ** rng.uniform(-1, 0, (T, 1)),  # rows of unequal length
            Z.round(),  # ties
        ][rng.choice(6)]
        C, unit = 10 ** rng.uniform(-1.5, 1.5) / m, 10 ** rng.uniform(-1.5, 0.7)
        if _is_easy(Z, C):
            return {"Z": unit * Z, "C": C / unit**2}  # the same problem, in other units


def _is_easy(Z: Floats, C: float) -> bool:
    """Whether 200 steps of projected gradient solve the problem, and P ≤ 12‖w‖² there.

    With that bound, an answer that passes on the objective passes on the distance too.
    """
    alpha, step = np.zeros(len(Z)), 1 / (np.linalg.norm(Z, 2) ** 2 or 1)
    for _ in range(200):
        alpha = np.clip(alpha + step * (1 - Z @ np.maximum(alpha @ Z, 0)), 0, C)
    w = np.maximum(alpha @ Z, 0)
    P = tpdml.primal(Z, C, w)
    return bool(tpdml.duality_gap(Z, C, w, alpha) <= 1e-6 * P and 12 * w @ w >= P)


def _noted(inputs: dict[str, Any], stress: bool = False) -> tuple[TPDMLProblem, ...]:
    return tuple(TPDMLProblem(k, *v, note=_NOTES[k], stress=stress) for k, v in inputs.items())


def _real(name: str, n_neighbors: int) -> Floats:
    """Return the triplet matrix of a bundled data set, min-max scaled."""
    X, y = datasets.load(name)
    return triplet_matrix(minmax_scale(X), y, n_neighbors)


def triplet_matrix(X: Floats, y: ArrayLike, n_neighbors: int) -> Floats:
    near = neighborhoods(X, y, n_neighbors)
    A, _ = tpdml.rotation(tpdml.triplet_scatter(X, near))
    return tpdml.triplet_matrix(X, near, A)
