"""What every learned metric shares: the base transformer, and helpers for PSD matrices.

A metric is a positive semidefinite (PSD) matrix M = LᵀL. The distance from x to x′ is
√((x − x′)ᵀ M (x − x′)), which is the Euclidean distance from Lx to Lx′.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from dmlteach._support.outliers import wild_rows
from dmlteach._support.validation import (
    Floats,
    Indices,
    as_labels,
    as_matrix,
    as_rows,
    check_count,
    check_dense,
    check_number,
    encode_labels,
)

__all__ = ["MetricLearner", "factor_psd", "project_psd", "sorted_eigh"]


def sorted_eigh(S: ArrayLike) -> tuple[Floats, Floats]:
    """Return the eigenvalues of S's symmetric part, largest first, and its eigenvectors (columns).

    An eigenvector's sign is arbitrary, so we fix it: its entry of largest magnitude is positive
    (the first such entry, if several are equal up to rounding).
    """
    S = as_matrix("The matrix", S)
    if S.shape[0] != S.shape[1]:
        raise ValueError(f"The matrix must be square; got shape {S.shape}.")
    values, vectors = np.linalg.eigh((S + S.T) / 2)
    return values[::-1].copy(), with_fixed_signs(vectors[:, ::-1])


def with_fixed_signs(vectors: Floats) -> Floats:
    size = np.abs(vectors)
    largest = np.argmax(size >= (1 - 1e-9) * size.max(axis=0), axis=0)
    return vectors * np.sign(vectors[largest, np.arange(len(largest))])


def project_psd(S: ArrayLike) -> Floats:
    """Return the PSD matrix nearest to S in the Frobenius norm: negative eigenvalues become 0.

    Examples
    --------
    >>> project_psd([[1.0, 2.0], [2.0, 1.0]])
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    L = factor_psd(S)
    return L.T @ L


def factor_psd(M: ArrayLike, n_components: int | None = None) -> Floats:
    """Return L with LᵀL = M, its rows in order of falling length.

    With ``n_components``, only that many rows: LᵀL is then the nearest matrix of that rank to M.
    Negative eigenvalues count as 0.
    """
    check_count("n_components", n_components, or_none=True)
    values, vectors = sorted_eigh(M)
    return (vectors * np.sqrt(np.maximum(values, 0))).T[:n_components].copy()


def shortened(L: Floats, X: Floats, k: int) -> Floats:
    """Return the map L cut to the k directions along which it spreads the rows X most.

    This is PCA in the mapped space. M's own leading eigenvectors would not do: they change with the
    units of the features, and favour those whose numbers happen to be small.
    """
    mapped = (X - X.mean(axis=0)) @ L.T
    return _rotated(L, sorted_eigh(mapped.T @ mapped)[1], k)


def principal_rows(L: Floats, k: int) -> Floats:
    """Return `factor_psd` of LᵀL without forming it, which would lose badly scaled features."""
    return _rotated(L, np.linalg.svd(L, full_matrices=False)[0], k)


def _rotated(L: Floats, axes: Floats, k: int) -> Floats:
    """Return the k rows that map onto the first k axes, or rows of zeros where the axes run out."""
    rows = with_fixed_signs(L.T @ axes[:, :k]).T
    return np.vstack([rows, np.zeros((k - len(rows), L.shape[1]))])


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base of every estimator. A subclass's ``fit`` sets ``components_``, the map L (k × d)."""

    components_: Floats

    def transform(self, X: ArrayLike) -> Floats:
        """Map the rows of X to the space in which the learned distance is Euclidean."""
        check_is_fitted(self, "components_")
        return self._validate_rows(X, reset=False) @ self.components_.T

    def get_mahalanobis_matrix(self) -> Floats:
        """Return the learned PSD matrix M = LᵀL, of shape (d, d)."""
        check_is_fitted(self, "components_")
        return self.components_.T @ self.components_

    def get_metric(self) -> Callable[..., float]:
        """Return the function ``distance(u, v, squared=False)``; a later fit does not change it."""
        check_is_fitted(self, "components_")
        return _Distance(self.components_.copy())

    def pair_distance(self, pairs: ArrayLike) -> Floats:
        """Return the learned distance within each pair of an array of shape (n_pairs, 2, d)."""
        check_is_fitted(self, "components_")
        pairs = np.asarray(pairs, dtype=np.float64)
        d = self.components_.shape[1]
        if pairs.shape[1:] != (2, d):
            raise ValueError(f"pairs must have shape (n_pairs, 2, {d}); got {pairs.shape}.")
        differences = as_rows("pairs", pairs[:, 0] - pairs[:, 1])
        return np.linalg.norm(differences @ self.components_.T, axis=1)

    def pair_score(self, pairs: ArrayLike) -> Floats:
        """Return minus `pair_distance`, so that the more alike a pair is, the higher it scores."""
        return -self.pair_distance(pairs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def _validate_rows(self, X: ArrayLike, *, reset: bool) -> Floats:
        check_dense("X", X)
        _refuse_tuples(X)
        try:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        except ValueError as error:
            raise ValueError(
                f"{error}\nPass X as a table of numbers, with a row for each example and a column "
                "for each feature; encode or drop text columns."
            ) from error
        return as_rows("X", X)

    def _validate_fit(self, X: ArrayLike, y: Any) -> tuple[Floats, Indices, NDArray[Any]]:
        """Check the data and the parameters that all learners share.

        Returns X in float64 (not to be written to), each row's class number, and the classes.
        """
        name = type(self).__name__
        X = self._validate_rows(X, reset=True)
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = as_labels(y)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        classes, codes = encode_labels(y, len(X))
        if any(isinstance(c, float) and not c.is_integer() for c in classes.tolist()):
            raise ValueError(
                f"Unknown label type: y looks continuous, but {name} needs class labels. "
                "Cut y into classes first (pandas.qcut does that)."
            )
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, and {name} learns by telling classes apart. "
                "Pass rows of at least two classes."
            )
        if len(classes) == len(X):
            raise ValueError(
                f"Each of the {len(X)} rows has a label of its own, so no two are known to belong "
                "together. Pass class labels as y, not row names or measurements."
            )
        self._validate_shared_parameters(X.shape[1])
        self._warn_of_wild_rows(X, codes)
        return X, codes, classes

    def _validate_unlabelled_fit(self, X: ArrayLike) -> Floats:
        """`_validate_fit` for a learner that is given its pairs or triplets."""
        X = self._validate_rows(X, reset=True)
        self._validate_shared_parameters(X.shape[1])
        self._warn_of_wild_rows(X, np.zeros(len(X), dtype=np.intp))
        return X

    def _validate_shared_parameters(self, n_features: int) -> None:
        parameters = self.get_params(deep=False)
        for name in ("n_components", "max_iter"):
            check_count(name, parameters.get(name), or_none=True)
        check_count("n_neighbors", parameters.get("n_neighbors", 1))
        if parameters.get("tol") is not None:
            check_number("tol", parameters["tol"])
        if (parameters.get("n_components") or 0) > n_features:
            raise ValueError(
                f"n_components must be None or at most the number of features (n_features = "
                f"{n_features}); got {parameters['n_components']}."
            )

    def _warn_of_small_classes(
        self, codes: Indices, classes: NDArray[Any], k: int, stacklevel: int = 3
    ) -> None:
        """Name, in one warning, the classes whose rows have fewer than k others in their class."""
        sizes = np.bincount(codes)
        small = [f"{c!r} ({n})" for c, n in zip(classes.tolist(), sizes, strict=True) if n <= k]
        if len(small) > 10:
            small[10:] = [f"and {len(small) - 10} more"]
        if small:
            warnings.warn(
                f"{type(self).__name__} looks for {k} other row{'s' * (k > 1)} of each row's "
                f"class, but these classes are too small (rows in brackets): {', '.join(small)}. "
                "It uses the neighbours that exist; add rows to these classes, or merge them.",
                UserWarning,
                stacklevel=stacklevel,
            )

    def _warn_of_wild_rows(self, X: Floats, codes: Indices) -> None:
        rows, factor = wild_rows(X, codes)
        if len(rows):
            more = f" and {len(rows) - 10} more" if len(rows) > 10 else ""
            warnings.warn(
                f"Row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:10]))}{more} of X (counted "
                f"from 0) lie{'s' * (len(rows) == 1)} up to {factor:,.0f} times as far out as the "
                f"rest. {type(self).__name__} sums squared distances, so one such row can decide "
                "the metric. Correct it or drop it, or scale by quantiles "
                "(sklearn.preprocessing.QuantileTransformer).",
                UserWarning,
                stacklevel=4,
            )

    def _warn_not_converged(
        self, measure: str, value: float, tol: float, advice: str, stacklevel: int = 3
    ) -> None:
        warnings.warn(
            f"{type(self).__name__} has not converged: {measure} is {value:.2e}, and the "
            f"tolerance is {tol:.2e}. {advice}",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )


def _refuse_tuples(X: Any) -> None:
    """metric-learn takes pairs or triplets of points as X, so its users will try that here."""
    first = X[:1] if isinstance(X, list | tuple | np.ndarray) and np.iterable(X) else None
    shape = np.shape(np.array(first, dtype=object))
    if len(shape) == 3 and shape[1] in (2, 3):
        k = shape[1]
        call = "TPDML().fit(rows, triplets=numbers)"
        if k == 2:
            call = "ITML().fit(rows, similar=numbers[y == 1], dissimilar=numbers[y == -1])"
        raise ValueError(
            f"X holds groups of {k} points, but must have one point a row. To learn from them, set "
            f"rows = X.reshape(-1, {shape[2]}) and numbers = np.arange(len(rows)).reshape(-1, {k})"
            f", and call {call}. To measure pairs, call pair_distance(X)."
        )


class _Distance:
    """The distance under a fixed map L. A class and not a closure, so that it can be pickled."""

    def __init__(self, L: Floats) -> None:
        self._L = L

    def __call__(self, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
        u, v, d = np.asarray(u, np.float64), np.asarray(v, np.float64), self._L.shape[1]
        if not {u.shape, v.shape} <= {(d,), (1, d), (d, 1), *[()] * (d == 1)}:
            raise ValueError(
                f"u and v must each be one row of {d} features; got shapes {u.shape} and "
                f"{v.shape}. For many pairs at once, use pair_distance."
            )
        mapped = self._L @ (u.ravel() - v.ravel())
        return float(mapped @ mapped if squared else np.sqrt(mapped @ mapped))
