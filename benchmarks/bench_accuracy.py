"""The settings that are ours, and no paper's, against no learning: means over paired splits."""

import warnings
from collections.abc import Iterator

import numpy as np
from bench_embeddings import banking77
from harness import Row
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from dmlteach import MCML, MCMLA, MCMLC, datasets
from dmlteach.neighbors import retrieval_scores

LEARNERS = (MCML, MCMLA, MCMLC)
SUPPLIED = {"isolet", "usps", "olivetti-faces", "ar-faces"}
FIXED_PENALTIES = (0.3, 0.1, 0.03, 0.01, 0)


def sample(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return up to 400 rows at random; of banking77, 200 from the first 10 of its 77 classes."""
    rng = np.random.default_rng(0)
    if name == "buried direction":
        return buried(rng)
    X, y = datasets.load(name)
    n_classes, n_rows = (10, 200) if name == "banking77" else (None, 400)
    chosen = rng.permutation(np.flatnonzero(np.isin(y, np.unique(y)[:n_classes])))[:n_rows]
    return X[chosen], y[chosen]


def buried(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Lesson 11's rows, whose class shows only in the small difference of two features."""
    X, y = rng.normal(size=(213, 12)), np.arange(213) % 2
    X[:, 1] = X[:, 0] + 0.2 * (y - 0.5) + rng.normal(0, 0.03, len(y))
    return X, y


def held_out(name: str, is_scaled: bool, *learner) -> float:
    """Return 5-NN's accuracy in per cent, over 3 × 4 folds."""
    scaler = [MinMaxScaler()] if is_scaled else []
    pipeline = make_pipeline(*scaler, *learner, KNeighborsClassifier(5))
    folds = RepeatedStratifiedKFold(n_splits=4, n_repeats=3, random_state=0)
    return 100 * cross_val_score(pipeline, *sample(name), cv=folds, error_score="raise").mean()


def on_a_table(name: str, is_scaled: bool) -> Row:
    euclidean = held_out(name, is_scaled)
    stochastic = held_out(name, is_scaled, MCML(solver="stochastic"))
    measured, met = [], stochastic >= euclidean - 2
    for learner in LEARNERS:
        auto, plain = (held_out(name, is_scaled, learner(logdet_penalty=p)) for p in ("auto", 0))
        measured.append(f"{learner.__name__} {auto:.1f} ({plain:.1f})")
        met &= auto >= max(euclidean, plain) - 2
    return Row(
        f'Accuracy with "auto" (and with no penalty), {name}, {"scaled" if is_scaled else "raw"}',
        f"Euclidean {euclidean:.1f}",
        ", ".join([*measured, f"stochastic {stochastic:.1f}"]),
        "at most 2 under the better",
        met,
    )


def searched(learner, n_rows: int | None) -> np.ndarray:
    """Return precision at 1 and MAP@R of the test questions, over three draws of rows a class."""
    (X, y, queries, labels), scores = banking77(), []
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(len(X))
        chosen = np.concatenate([shuffled[y[shuffled] == c][:n_rows] for c in range(77)])
        model = clone(learner)
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        transform = model.fit(X[chosen], y[chosen]).transform
        found = retrieval_scores(transform(X[chosen]), y[chosen], transform(queries), labels)
        scores.append([found["precision_at_1"], found["map_at_r"]])
    return 100 * np.mean(scores, axis=0)


def in_a_search(n_rows: int | None, k: int | None) -> Row:
    rival = searched(PCA(k) if k else FunctionTransformer(), n_rows)
    ours, *fixed = (
        searched(MCML(solver="stochastic", n_components=k, logdet_penalty=lam), n_rows)
        for lam in (None, *FIXED_PENALTIES)
    )
    best = max(map_at_r for _, map_at_r in fixed)
    return Row(
        f"Stochastic MCML on banking77, {n_rows or 'all'} rows a class, {k or 'all'} directions",
        f"{'PCA' if k else 'Euclidean'} {rival[0]:.1f} / {rival[1]:.1f}; best MAP@R {best:.1f}",
        f"precision at 1 / MAP@R: {ours[0]:.1f} / {ours[1]:.1f}",
        "at most 1.5 under the rival's precision, and 3 under the best fixed λ's MAP@R",
        ours[0] >= rival[0] - 1.5 and ours[1] >= best - 3,
    )


def rows() -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the unpenalised methods warn of their harm
        yield on_a_table("buried direction", False)
        for name in sorted(set(datasets.available()) - SUPPLIED):
            yield on_a_table(name, False)
            if name != "banking77":  # embeddings are not rescaled
                yield on_a_table(name, True)
        for k in (None, 32):
            yield from (in_a_search(n_rows, k) for n_rows in (2, 5, 10, 30, None))
