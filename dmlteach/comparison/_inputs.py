"""From what the user gives to features, labels and groups."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from dmlteach._support.validation import Indices, as_labels, check_unmasked, encode_labels
from dmlteach.comparison._groups import N_FOLDS, as_ids, linked, subjects, without_chance
from dmlteach.comparison._steps import GAPS, MAX_LEVELS, Columns, as_levels, as_numbers
from dmlteach.files import leaks
from dmlteach.files.cells import NUMBERS_THE_ROWS, are_amounts, is_date

NOT_CLASSES = (
    "y looks continuous, like a regression target, but compare needs class labels. Cut it into "
    "classes (pandas.qcut does that). If its numbers name classes, pass y.astype(str)."
)
_SUBJECT = re.compile(
    "(u?subj|subject|patient|participant|respondent|user|customer|client|person|student|speaker"
    "|author|animal|donor|pid|mrn)( ?(id|no|nr|nbr|num|number|#|name|code))?"
)
_NUMBERS = ("floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty")


class Inputs(NamedTuple):
    X: Any  # a DataFrame, or a sparse matrix
    y: Any
    codes: Indices
    groups: Indices  # a number for each set of rows that no fold may part
    looser_groups: Indices | None  # the same, but for rows that repeat by chance, if many do
    columns: Columns | None
    notes: list[str]


def read(X: Any, y: Any, groups: Any, keep: Collection[Any]) -> Inputs:
    check_unmasked("X", X)
    if np.ndim(X) != 2 or 0 in np.shape(X):
        raise ValueError(
            f"X must be a table with a row for each example; got shape {np.shape(X)}. "
            "Turn texts into rows first, with sklearn's TfidfVectorizer or an embedding."
        )
    index = X.index if isinstance(X, pd.DataFrame) else None
    X = sparse.csr_matrix(X, dtype=np.float64, copy=True) if sparse.issparse(X) else pd.DataFrame(X)
    labels = _column("y", y, X.shape[0], index)
    codes = encode_labels(labels, X.shape[0])[1]
    if np.bincount(codes).max() == 1 or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(NOT_CLASSES)
    notes: list[str] = []
    _check_spelling([str(label) for label in pd.unique(labels)], notes)
    if sparse.issparse(X):
        X.sum_duplicates()
        if not np.isfinite(X.data).all():
            raise ValueError("X is sparse and holds NaN or infinity. Fill those values in.")
        columns, ids = None, dict[Any, Any]()
        features = pd.DataFrame(X.toarray()) if X.shape[1] <= 100 else None
        copies = X @ np.random.default_rng(0).normal(size=X.shape[1])
    else:
        if X.columns.has_duplicates:
            raise ValueError(f"Two columns are named {X.columns[X.columns.duplicated()][0]!r}.")
        skipped = [groups] if isinstance(groups, str) and groups in X else []
        groups = X[groups] if skipped else groups
        columns, ids = _features(X.drop(columns=skipped), codes, y, keep, notes)
        features = pd.DataFrame(as_numbers(X[columns.numbers]) + 0.0)  # so that −0 is 0
        for name in columns.categories:
            features[features.shape[1]] = pd.factorize(as_levels(X[name]))[0]
        copies = pd.util.hash_pandas_object(features, index=False).to_numpy()
    if n_copies := len(copies) - len(pd.unique(copies)):
        notes.append(f"Rows that repeat another ({n_copies:,}) were kept in its fold.")
    if groups is None:
        ties = subjects(ids, copies, codes, notes)
    else:
        ties = [as_ids(_column("groups", groups, X.shape[0], index))]
        if ties[0].isna().any():
            raise ValueError("groups has empty values. Fill them in, or drop those rows.")
        for name, values in ids.items():
            if linked(*ties, as_ids(values)).max() < linked(*ties).max():
                notes.append(f"Rows that share a value of {name!r} are not all in one group.")
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biufU":  # such as intervals, which scikit-learn does not take
        labels = labels.astype(str)
    looser = None if features is None else without_chance(features, copies, ties)
    return Inputs(X, labels, codes, linked(copies, *ties), looser, columns, notes)


def _check_spelling(classes: list[str], notes: list[str]) -> None:
    first: dict[str, str] = {}
    for name in classes:
        if name.strip().lower() in ("", "?", "nan"):
            raise ValueError(
                f"y has missing values, written as {name!r}. Fill them in, or drop those rows. "
                "If that is a class, give it another name."
            )
        other = first.setdefault(name.strip().casefold(), name)
        if other != name and other.strip() == name.strip():
            raise ValueError(f"y has both {other!r} and {name!r}. Strip the labels of spaces.")
        if other != name and len(name) > 1:
            notes.append(f"{other!r} and {name!r} were taken for two classes.")


def _column(name: str, values: Any, n_rows: int, index: pd.Index | None) -> Any:
    array = as_labels(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.shape != (n_rows,):
        got = repr(values) if array.ndim == 0 else f"shape {array.shape}"
        raise ValueError(f"{name} must hold a value for each of the {n_rows} rows; got {got}.")
    if pd.isna(array).any():
        raise ValueError(f"{name} has missing values. Fill them in, or drop those rows.")
    theirs: Any = values.index if isinstance(values, pd.Series | pd.DataFrame) else index
    if index is not None and not index.equals(theirs) and set(index) == set(theirs):
        raise ValueError(
            f"X and {name} have their index in different orders. Pass {name}.loc[X.index], or "
            f"{name}.to_numpy() if their rows already correspond."
        )
    return array


def _features(
    X: pd.DataFrame, codes: Indices, y: Any, keep: Collection[Any], notes: list[str]
) -> tuple[Columns, dict[Any, Any]]:
    """Return the step that picks the features, and the columns that may name groups of rows."""
    if unknown := [name for name in keep if name not in X]:
        raise ValueError(f"keep names {unknown}, which are not among the columns of X.")
    values = {name: _values(name, X[name]) for name in X}
    as_text = {f"x{name}" if isinstance(name, int) else str(name): name for name in X}
    # A gap would hide that a column counts the rows, so it takes its neighbour's value here.
    series = {text: pd.Series(values[name]).ffill().bfill() for text, name in as_text.items()}
    filled = {text: column.to_numpy(values[as_text[text]].dtype) for text, column in series.items()}
    found = leaks.find(filled, codes, str(getattr(y, "name", "")))
    reasons = {as_text[text]: reason for text, reason in found.items()}
    naming = []
    for name, column in values.items():
        n_values, is_text = len(pd.unique(column)), column.dtype == object
        if is_text and n_values > max(MAX_LEVELS, len(X) / 2):
            reasons.setdefault(name, NUMBERS_THE_ROWS)
        is_subject = _SUBJECT.fullmatch(leaks.words(str(name)))
        if is_subject and n_values >= N_FOLDS:
            reasons.setdefault(name, NUMBERS_THE_ROWS)
        # Many categories, each within one class, are subjects by any name.
        is_nested = is_text and len(set(zip(column, codes, strict=True))) == n_values
        if is_subject or (is_nested and n_values >= 10) or reasons.get(name) == NUMBERS_THE_ROWS:
            naming.append(name)
    for name in (name for name in X if name in reasons and name not in keep):
        notes.append(f"Column {name!r} {reasons[name]}, and was left out; keep={name!r} keeps it.")
    used = [name for name in X if name in keep or name not in reasons]
    if not used:
        raise ValueError(" ".join(["No column is left to learn from.", *notes]))
    numbers = [name for name in used if values[name].dtype != object]
    for name in (name for name in used if name not in numbers):
        if alike := _read_alike(as_levels(X[name]).unique()):
            notes.append(
                f"In column {name!r}, {alike} are different values. pandas would read them as one: "
                "give read_csv keep_default_na=False, and dtype=str for that column."
            )
    ids = {name: X[name].to_numpy() for name in naming}
    ids |= {name: X.index.get_level_values(name).to_numpy() for name in X.index.names if name}
    ids = dict(sorted(ids.items(), key=lambda item: -len(pd.unique(item[1]))))
    return Columns(numbers, [name for name in used if values[name].dtype == object]), ids


def _read_alike(levels: Any) -> list[str]:
    """Return some values that a careless reader would merge, such as None and a gap."""
    levels = pd.Series(levels)
    read = pd.to_numeric(levels.mask(levels.isin(GAPS), "inf"), errors="coerce")
    return levels[read.notna() & read.duplicated(keep=False)].tolist()[:4]


def _values(name: Any, column: pd.Series) -> Any:
    """Return floats for an amount, and text for a category."""
    kind = pd.api.types.infer_dtype(column.dropna())
    if kind in _NUMBERS:
        if np.abs(np.nan_to_num(numbers := as_numbers(column.to_frame())[:, 0])).max() > 1e50:
            raise ValueError(f"Column {name!r} holds infinity, or a value over 1e50. Correct it.")
        return numbers
    text = np.array([str(value).strip() for value in column], dtype=object)
    distinct = [value for value in pd.unique(text) if value.casefold() not in GAPS]
    if kind == "categorical":
        return text
    is_text = kind in ("string", "mixed", "mixed-integer") and all(
        map(np.isscalar, column.dropna())
    )
    if not is_text or 2 * sum(map(is_date, distinct)) > len(distinct):
        raise ValueError(
            f"Column {name!r} holds values such as {distinct[0][:40]!r}, which are neither amounts "
            "nor categories. Turn it into numbers, or drop it."
        )
    is_id = leaks.is_named_as_id(str(name), text) or _SUBJECT.fullmatch(leaks.words(str(name)))
    if distinct and are_amounts(distinct) and not is_id:
        raise ValueError(
            f"Column {name!r} holds numbers as text, such as {distinct[0][:40]!r}. Take off any "
            "units, and convert it with pandas.to_numeric; or, for codes, with astype('category')."
        )
    return text
