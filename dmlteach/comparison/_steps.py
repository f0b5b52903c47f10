"""The steps that scikit-learn lacks. Saved models name this file."""

import warnings
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.covariance import oas

from dmlteach._support.validation import Floats, Indices
from dmlteach.files.cells import GAPS, as_levels
from dmlteach.files.roles import MAX_LEVELS, is_dated
from dmlteach.mcml import MCML
from dmlteach.mcml._solve import choose_penalty_quickly


class NewRowsWarning(UserWarning):
    """The rows given to a model are unlike those that it was fitted on."""


def as_frame(X: Any) -> pd.DataFrame:
    """Return any table as pandas', with its names and categories."""
    if not isinstance(X, pd.DataFrame):
        X = nw.from_native(X, pass_through=True)
    if isinstance(X, nw.DataFrame | nw.LazyFrame):
        X = X.lazy().collect()
        kinds = {n: "category" for n, kind in X.schema.items() if kind in (nw.Categorical, nw.Enum)}
        X = pd.DataFrame(X.to_dict(as_series=False)).astype(kinds)
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise ValueError(
            f"X must be a table with a row for each example; got shape {np.shape(X)}. "
            "For a single row, pass X.iloc[[k]] or [row]. Texts must first be turned into rows, "
            "with sklearn's TfidfVectorizer or an embedding."
        )
    X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    for name, kind in X.dtypes.items():
        if isinstance(kind, pd.ArrowDtype) and kind.type is pd.CategoricalDtype.type:
            X = X.copy(deep=False)
            X[name] = pd.Categorical(X[name].tolist())
    return X


def rows_of(X: Any, rows: Indices) -> Any:
    return X[rows] if sparse.issparse(X) else X.iloc[rows]


def as_numbers(table: pd.DataFrame) -> Floats:
    if all(kind.kind in "biuf" for kind in table.dtypes):
        numbers = table.to_numpy(np.float64, copy=True, na_value=np.nan)
    else:
        numbers = np.column_stack([_as_floats(name, column) for name, column in table.items()])
    if (is_wild := (np.abs(numbers) > 1e50).any(axis=0)).any():
        name = table.columns[is_wild.argmax()]
        raise ValueError(f"Column {name!r} holds infinity, or a value over 1e50. Correct it.")
    return np.asfortranarray(numbers)


def _as_floats(name: Any, column: pd.Series) -> Floats:
    try:
        if is_dated(column) or column.dtype.kind == "m":
            raise TypeError("it holds dates or times")
        if column.dtype.kind not in "biuf":
            column = column.astype(object).mask(as_levels(column).isin(GAPS).to_numpy(), np.nan)
        return column.to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {name!r} must hold numbers, or gaps: {error}.") from None


def take_columns(X: Any, used: Indices, width: int) -> Any:
    """Drop the columns of a sparse matrix that no row uses. Hashed text has a million."""
    if X.shape[1] != width:
        raise ValueError(f"X must have {width} columns, as when fitted; got {X.shape[1]}.")
    return sparse.csr_matrix(X)[:, used]


class Columns(TransformerMixin, BaseEstimator):
    """Pick the features from raw rows. Each common value of a category gets a 0/1 column."""

    # For a model that was saved without them.
    ranges_ = np.full((2, 1), np.nan)
    blank_shares_ = np.zeros(1)

    def __init__(self, numbers: list[Any], categories: list[Any]) -> None:
        self.numbers, self.categories = numbers, categories

    def fit(self, X: Any, y: Any = None) -> Self:
        X = as_frame(X)
        self.columns_ = X.columns
        counts = {name: as_levels(X[name]).value_counts() for name in self.categories}
        self.levels_ = {name: count.index[:MAX_LEVELS] for name, count in counts.items()}
        numbers = as_numbers(X[self.numbers])
        self.ranges_ = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)])
        self.blank_shares_ = np.isnan(numbers).mean(axis=0)
        return self

    def transform(self, X: Any) -> Floats:
        known = {str(name): name for name in self.columns_}  # a file turns 400 into "400"
        X = as_frame(X)
        is_unnamed = any(pd.RangeIndex(len(c)).equals(c) for c in (X.columns, self.columns_))
        X = X.set_axis([known.get(str(name), name) for name in X.columns], axis=1)
        if is_unnamed:  # now or in training, so the columns go by position
            if X.shape[1] != len(self.columns_):
                raise ValueError(
                    f"X must be a table of {len(self.columns_)} columns, as when the model was "
                    f"fitted; got shape {X.shape}."
                )
            X = X if set(X.columns) == set(self.columns_) else X.set_axis(self.columns_, axis=1)
        if absent := [name for name in self.numbers + self.categories if name not in X]:
            raise ValueError(f"X lacks the columns {absent}, which the model was fitted on.")
        parts = [as_numbers(X[self.numbers])]
        self._warn_of_strange_numbers(parts[0])
        if np.isnan(parts[0]).all(axis=1).any() and (n_blank := self.are_blank(X).sum()):
            _warn(f"Rows that are blank in every feature ({n_blank:,}) get a mere guess.")
        for name, levels in self.levels_.items():
            if is_dated(X[name]):
                raise ValueError(f"Column {name!r} must hold categories, but holds dates.")
            values = as_levels(X[name])
            codes = levels.get_indexer(values)
            # Map an unseen spelling of a gap to one that training had. For example, training may
            # have had the region NA, which pandas reads as a gap in the new rows.
            if seen := sorted(GAPS.intersection(levels)):
                codes[(codes < 0) & values.isin(GAPS)] = levels.get_loc(seen[0])
            if values.isin(GAPS).all() and levels[0] not in GAPS:
                _warn(f"Column {name!r} is blank or NA in every row.")
            elif len(levels) < MAX_LEVELS and np.any(codes < 0):
                _warn(
                    f"Some rows have a value of {name!r} that was not seen in training, such as "
                    f"{values.iloc[codes.argmin()]!r}. It matches none of the known values."
                )
            parts.append(codes[:, None] == np.arange(len(levels)))
        return np.hstack(parts)

    def are_blank(self, X: pd.DataFrame) -> Any:
        """Mark the rows that have no value in any feature. NA is a value, if training had it."""
        is_blank = np.isnan(as_numbers(X[self.numbers])).all(axis=1)
        for name, levels in self.levels_.items():
            is_blank &= as_levels(X[name]).isin(GAPS - {*levels} | {"", "?"}).to_numpy()
        return is_blank

    def _warn_of_strange_numbers(self, numbers: Floats) -> None:
        """Warn of each column that is out of its training range, or has more gaps than it had."""
        (low, high), n_filled = self.ranges_, np.sum(~np.isnan(numbers), axis=0)
        beyond = np.fmax(low - numbers, numbers - high)
        span = np.where(high > low, high - low, np.inf)
        # One or two rows may well lie a little outside the range. Most of many rows may not.
        are_most_out = 2 * np.sum(beyond > np.where(n_filled < 3, span, 0), axis=0) > n_filled
        for j in np.flatnonzero(are_most_out | np.any(beyond > 10 * span, axis=0)):
            _warn(
                f"Column {self.numbers[j]!r} has values such as "
                f"{numbers[np.nanargmax(beyond[:, j]), j]:g}, outside its range in training, "
                f"{low[j]:g} to {high[j]:g}. Check its units."
            )
        n_blank = len(numbers) - n_filled
        for j in np.flatnonzero(n_blank / len(numbers) > self.blank_shares_):
            _warn(
                f"Column {self.numbers[j]!r} is blank in {n_blank[j]:,} of {len(numbers):,} rows. "
                "They get its median in training, so their classes are less sure."
            )


def _warn(message: str) -> None:
    warnings.warn(message, NewRowsWarning, stacklevel=3)


class QuickMCML(MCML):
    """MCML with a shorter search for its penalty, since `compare` makes one in every fold."""

    _choose = staticmethod(choose_penalty_quickly)


class MinMax(TransformerMixin, BaseEstimator):
    """Scale each column to [0, 1]. scikit-learn's scaler treats a range of 1e-15 as constant."""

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
