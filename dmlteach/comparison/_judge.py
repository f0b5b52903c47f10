"""One fold's scores."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from dmlteach._support.validation import Indices
from dmlteach.comparison._candidates import GUESSING, Steps, pipeline
from dmlteach.comparison._folds import Fold
from dmlteach.comparison._groups import N_FOLDS
from dmlteach.neighbors import retrieval_scores

#: Warnings about small classes and useless features, of which the scores say enough.
EXPECTED = r"(?s).*(too small|unique classes|keeps the Euclidean|no row of their|not seen in)"
_Fitted = dict[tuple[int, ...], tuple[Any, Any]]


def rows_of(X: Any, rows: Indices) -> Any:
    return X[rows] if sparse.issparse(X) else X.iloc[rows]


class Judge(NamedTuple):
    X: Any
    codes: Indices
    n_sampled: int  # the first rows, which alone are learned from and judged
    scoring: str
    k: int
    seed: int

    def scores(self, candidates: dict[str, Steps], fold: Fold) -> tuple[Any, dict[str, str]]:
        """Return each candidate's score, and the first sentence of its first warning."""
        scores, warned, fitted = {}, {}, _Fitted()
        for name, steps in ({GUESSING: Steps()} | candidates).items():
            with warnings.catch_warnings(record=True, action="always") as caught:
                warnings.filterwarnings("ignore", EXPECTED)
                try:
                    scores[name] = self._score(self._fit(steps, fold.train, fitted), fold)
                except Exception as error:
                    error.add_note(f"This happened while {name} was tried in a fold.")
                    raise
            if caught:
                warned[name] = re.split(r"\. |\n", str(caught[0].message))[0].rstrip(".:")
        return scores, warned

    def _fit(self, steps: Steps, train: Indices, fitted: _Fitted) -> Steps:
        """Return the fitted pipeline. The first steps, which candidates share, are fitted once."""
        rows, done = rows_of(self.X, train), []
        for k, (name, step) in enumerate(steps):
            if (key := tuple(id(step) for _, step in steps[: k + 1])) not in fitted:
                part = pipeline([(name, step)], self.seed).fit(rows.copy(), self.codes[train])
                is_last = name in ("metric", "classify")
                fitted[key] = part[0], None if is_last else part[0].transform(rows)
            done.append((name, fitted[key][0]))
            rows = fitted[key][1]
        return done

    def _score(self, model: Steps, fold: Fold) -> float:
        codes, is_classifier = self.codes, "classify" in dict(model)
        if self.scoring == "map_at_r":
            return float(np.mean([self._search(model, *search) for search in fold.searches]))
        sizes = np.bincount(codes[: self.n_sampled])
        in_all = np.bincount(codes)[: len(sizes)]
        # Weights over all the folds, so that a class counts the same wherever its rows fall.
        weights = in_all / in_all.sum() / sizes
        if self.scoring == "balanced_accuracy":
            weights = 1 / (len(sizes) * sizes)
        total = 0.0
        for searched, queries in fold.searches:
            if not model:
                is_known = np.isin(np.arange(len(sizes)), codes[searched])
                predicted = np.argmax((weights * sizes).round(12) * is_known)
            elif is_classifier and len(fold.searches) == 1:
                predicted = model[-1][1].predict(self._points(model[:-1], queries))
            else:
                knn = KNeighborsClassifier(min(self.k, len(searched)))
                knn.fit(self._points(model, searched), codes[searched])
                predicted = knn.predict(self._points(model, queries))
            total += weights[codes[queries]] @ (predicted == codes[queries])
        return N_FOLDS * total

    def _search(self, model: Steps, searched: Indices, queries: Indices) -> float:
        points = self._points(model, np.concatenate([searched, queries]))
        if sparse.issparse(points):  # a few dense columns with the same distances
            values, vectors = np.linalg.eigh((points @ points.T).toarray())
            points = vectors * np.sqrt(np.maximum(values, 0))
        rows, asked = np.split(points, [len(searched)])
        return retrieval_scores(rows, self.codes[searched], asked, self.codes[queries])["map_at_r"]

    def _points(self, model: Steps, rows: Indices) -> Any:
        """Guessing puts all rows at one point, and a classifier at their probabilities."""
        points = rows_of(self.X, rows) if model else np.zeros((len(rows), 1))
        for name, step in model:
            points = step.predict_proba(points) if name == "classify" else step.transform(points)
        return points if sparse.issparse(points) else np.asarray(points)
