"""The pipelines that are compared. Each maps raw rows to points, or ends in a classifier."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    StandardScaler,
)

from dmlteach.comparison._steps import Columns, MinMax, QuickMCML, ShrunkLDA, take_columns
from dmlteach.tpdml import TPDMLCV

Steps = list[tuple[str, Any]]

AS_GIVEN, GUESSING, LOGISTIC = "Euclidean as given", "guessing", "logistic regression"
WIDEST, REDUCED = 512, 256  # the learners get the principal components of a wider table
_EXACT_ROWS = 800  # beyond these, MCML's n² pairs take too long for twenty folds


def euclidean(X: Any, columns: Columns | None, n_train: int) -> dict[str, Steps]:
    """Return the baselines that learn no metric. Sparse rows have no ``columns``."""
    if columns is None:
        used = np.union1d(X.indices, [0, X.shape[1] - 1])
        take = FunctionTransformer(take_columns, kw_args={"used": used, "width": X.shape[1]})
        start: Steps = [("columns", take)]
        reduced = [*start, ("reduce", TruncatedSVD(min(REDUCED, len(used), n_train - 1)))]
        return {
            AS_GIVEN: start,
            "Euclidean on unit rows": [*start, ("scale", Normalizer())],
            "Euclidean reduced": reduced,
            "Euclidean reduced, on unit rows": [*reduced, ("scale", Normalizer())],
        }
    # Add no column to mark a gap: the few rows that share one would become each other's neighbours.
    gaps = SimpleImputer(strategy="median", keep_empty_features=True)
    scalers = {
        AS_GIVEN: StandardScaler(with_std=False),  # only centred, to keep the search precise
        "Euclidean standardised": StandardScaler(),
        "Euclidean min-max": MinMax(),
    }
    return {
        name: [("columns", columns), ("gaps", gaps), ("scale", scaler)]
        for name, scaler in scalers.items()
    }


def learned(learners: Any, start: Steps, width: int, n_train: int) -> dict[str, Steps]:
    """Return each learner's steps, by name: ``start``, PCA if the table is wide, the learner."""
    if learners is None:
        solver = "lbfgs" if n_train <= _EXACT_ROWS and width <= 100 else "stochastic"
        batch_size = 128 if width <= 100 else 256
        learners = {
            "LDA": ShrunkLDA(),
            "TPDML": TPDMLCV((0.01, 1.0, 100.0), cv=3, tol=1e-4),
            "MCML": QuickMCML(
                solver=solver, batch_size=batch_size, logdet_penalty="auto", tol=1e-4
            ),
        }
    if not isinstance(learners, Mapping):
        listed = learners if isinstance(learners, list | tuple) else [learners]
        learners = {" ".join(repr(learner).split()): learner for learner in listed}
        if len(learners) < len(listed):
            raise ValueError("Two learners print alike. Pass a dict, with a name for each.")
    if not learners:
        raise ValueError("learners is empty. Pass None for LDA, TPDML and MCML.")
    for name, learner in learners.items():
        if isinstance(learner, type) or not hasattr(learner, "transform"):
            raise TypeError(
                f"The learner {name!r} must be an estimator with fit and transform, like TPDML()."
            )
        if str(name).startswith(("Euclidean", GUESSING, LOGISTIC)):
            raise ValueError(f"The name {name!r} belongs to a baseline. Choose another.")
    if width > WIDEST:
        start = [*start, ("reduce", PCA(min(REDUCED, n_train - 1)))]
    return {str(name): [*start, ("metric", learner)] for name, learner in learners.items()}


def logistic(baselines: dict[str, Steps], is_balanced: bool) -> Steps:
    start = baselines.get("Euclidean standardised") or [
        *baselines[AS_GIVEN],
        ("scale", MaxAbsScaler()),
    ]
    weights = "balanced" if is_balanced else None
    return [*start, ("classify", LogisticRegression(class_weight=weights, max_iter=500, tol=1e-3))]


def seeded(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy, with ``seed`` for each ``random_state`` that is None."""
    copy = clone(estimator)
    unset = (k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None)
    return copy.set_params(**dict.fromkeys(unset, seed))
