"""The steps that scikit-learn lacks. Saved models name this file."""

import re
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.covariance import oas

from dmlteach._support.validation import Floats, Indices
from dmlteach.files.cells import MISSING

MAX_LEVELS = 50
GAPS = MISSING | {"none"}


def as_numbers(table: pd.DataFrame) -> Floats:
    numbers = np.empty(table.shape, order="F")
    for j, (name, column) in enumerate(table.items()):
        try:
            if column.dtype.kind == "O":
                column = column.astype(object).mask(as_levels(column).isin(GAPS).to_numpy(), np.nan)
            numbers[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        except (ValueError, TypeError) as error:
            raise ValueError(f"Column {name!r} must hold numbers, or gaps: {error}.") from None
    return numbers


def as_levels(column: pd.Series) -> pd.Series:
    """Spell each value in one way, since readers differ on " red", "01" and "TRUE"."""

    def spelt(value: Any) -> str:
        text = str(value).strip()
        if re.fullmatch(r"\d+(\.0*)?", text):
            return text.partition(".")[0].lstrip("0") or "0"
        return text.casefold() if text.casefold() in {"true", "false", *GAPS} else text

    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(spelt, values), ""], dtype=object)[codes])


def take_columns(X: Any, used: Indices, width: int) -> Any:
    """Drop the columns of a sparse matrix that no row uses. Hashed text has a million."""
    if X.shape[1] != width:
        raise ValueError(f"X must have {width} columns, as when fitted; got {X.shape[1]}.")
    return sparse.csr_matrix(X)[:, used]


class Columns(TransformerMixin, BaseEstimator):
    """Pick the features from raw rows. Each common value of a category gets a 0/1 column."""

    def __init__(self, numbers: list[Any], categories: list[Any]) -> None:
        self.numbers, self.categories = numbers, categories

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.columns_ = X.columns
        counts = {name: as_levels(X[name]).value_counts() for name in self.categories}
        self.levels_ = {name: count.index[:MAX_LEVELS] for name, count in counts.items()}
        return self

    def transform(self, X: Any) -> Floats:
        known = {str(name): name for name in self.columns_}  # a file turns 400 into "400"
        X = pd.DataFrame(X)
        is_unnamed = any(pd.RangeIndex(len(c)).equals(c) for c in (X.columns, self.columns_))
        X = X.rename(columns=lambda name: known.get(str(name), name))
        if is_unnamed:
            X = self._by_position(X)
        if absent := [name for name in self.numbers + self.categories if name not in X]:
            raise ValueError(f"X lacks the columns {absent}, which the model was fitted on.")
        parts = [as_numbers(X[self.numbers])]
        for name, levels in self.levels_.items():
            values = as_levels(X[name])
            codes = levels.get_indexer(values)
            # NA may be a region, so it is no gap beside real ones. But pandas reads it as one.
            if seen := sorted(GAPS.intersection(levels)):
                codes[(codes < 0) & values.isin(GAPS)] = levels.get_loc(seen[0])
            if len(levels) < MAX_LEVELS and np.any(codes < 0):
                warnings.warn(
                    f"Some rows have a value of {name!r} that was not seen in training, such as "
                    f"{X[name].iloc[codes.argmin()]!r}. It counts as none of {list(levels[:5])}.",
                    stacklevel=2,
                )
            parts.append(codes[:, None] == np.arange(len(levels)))
        return np.hstack(parts)

    def _by_position(self, X: pd.DataFrame) -> pd.DataFrame:
        """Name the columns of an array, or of a table where the model was fitted on an array."""
        if X.shape[1] != len(self.columns_):
            raise ValueError(
                f"X must be a table of {len(self.columns_)} columns, as when the model was "
                f"fitted; got shape {X.shape}."
            )
        return X if set(X.columns) == set(self.columns_) else X.set_axis(self.columns_, axis=1)


class MinMax(TransformerMixin, BaseEstimator):
    """Scale each column to [0, 1]. scikit-learn's scaler takes a range of 1e-15 for none."""

    def fit(self, X: Floats, y: Any = None) -> Self:
        span = np.ptp(X, axis=0)
        self.scale_ = 1 / np.where(span > 1e-15 * np.abs(X).max(axis=0), span, 1)
        self.shift_ = -X.min(axis=0) * self.scale_
        return self

    def transform(self, X: Floats) -> Floats:
        return X * self.scale_ + self.shift_


class ShrunkLDA(TransformerMixin, BaseEstimator):
    """Fisher's directions, with the classes' pooled covariance shrunk towards its diagonal.

    scikit-learn's LDA shrinks each class's own covariance, which a class of two rows lacks.
    """

    def fit(self, X: Floats, y: Any) -> Self:
        means = pd.DataFrame(X).groupby(codes := pd.factorize(y)[0]).transform("mean").to_numpy()
        # In units of the classes' own spread, so that the features' units do not matter.
        units = np.maximum((X - means).std(axis=0), X.std(axis=0) / 20)
        units[units <= 1e-12 * units.max()] = np.inf
        between = (means - X.mean(axis=0)) / units
        between = between.T @ between / len(X)
        within = oas((X - means) / units, assume_centered=True)[0]
        ridge = 1e-9 * np.trace(within + between) or 1.0
        vectors = eigh(between, within + ridge * np.eye(len(within)))[1]
        self.components_ = vectors[:, ::-1][:, : codes.max()].T / units
        return self

    def transform(self, X: Floats) -> Floats:
        return X @ self.components_.T
