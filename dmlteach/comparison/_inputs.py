"""From what the user gives to features, labels, groups and times."""

from collections.abc import Collection
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from dmlteach._support.validation import (
    Indices,
    as_labels,
    check_classes,
    check_unmasked,
    encode_labels,
)
from dmlteach.comparison import _groups, _time
from dmlteach.comparison._candidates import REDUCED
from dmlteach.comparison._steps import Columns, as_frame, as_numbers, rows_of
from dmlteach.files import evidence, roles
from dmlteach.files.advice import argument
from dmlteach.files.cells import GAPS, MISSING, are_amounts, as_ids, as_levels, holds_numbers
from dmlteach.files.labels import labels_key


class Inputs(NamedTuple):
    X: Any  # a DataFrame, or a wide sparse matrix
    y: pd.Series  # with the user's name for the labels, and X's index
    codes: Indices
    groups: Indices  # a number for each set of rows that no fold may part
    looser_groups: Indices | None  # the same without joining chance repeats, if there are many
    times: Indices | None
    columns: Columns | None
    roles: dict[Any, str]
    premise: str  # what the folds take for granted
    notes: list[str]


def read(
    X: Any, y: Any, groups: Any, time: Any, keep: Any, drop: Any, found: roles.Roles | None = None
) -> Inputs:
    """Check what `compare` was given. For a file, the reader has already ``found`` the roles."""
    label = getattr(y, "name", getattr(X, "attrs", {}).get(labels_key(y)))
    X, notes = _as_table(X), list[str]()
    columns, index = _columns(X)
    named = {"keep": roles.listed(keep), "drop": roles.listed(drop)}
    named |= {o: [v] for o, v in [("groups", groups), ("time", time)] if np.isscalar(v)}
    told = _told(named, columns, index)
    dated = [name for name in index if name not in told and roles.is_dated(columns[name])]
    if time is None and len(dated) == 1:
        time, told[dated[0]] = dated[0], roles.TIME
    for name, column in columns.items():
        if told.get(name, roles.FEATURE) == roles.FEATURE and name not in index:
            _check_type(name, column, name in told)
    labels = _per_row("y", y, X)
    groups, time = (
        columns[v] if np.isscalar(v) else None if v is None else _per_row(option, v, X)
        for option, v in [("groups", groups), ("time", time)]
    )

    lacks = {"label": as_levels(labels).isin(["", "?", "nan"]).to_numpy()}
    lacks |= {} if time is None else {"time": time.isna().to_numpy()}
    notes += [f"Rows without a {k} ({v.sum():,}) were skipped." for k, v in lacks.items() if any(v)]
    if len(rows := np.flatnonzero(~np.any([*lacks.values()], axis=0))) < len(labels):
        X, labels = rows_of(X, rows), labels.iloc[rows]
        columns = {name: column.iloc[rows] for name, column in columns.items()}
        groups, time = (v if v is None else v.iloc[rows] for v in (groups, time))
    labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biufU":  # such as intervals, which scikit-learn does not take
        labels = labels.astype(str)
    classes, codes = encode_labels(labels, len(labels))
    if len(classes) < 2:
        what = "only one class" if len(classes) else "no labels"
        raise ValueError(" ".join([f"y has {what}. Pass rows of at least two classes.", *notes]))

    ids = None if groups is None else as_ids(groups)
    found = found or roles.assign(columns, labels, label or "", told, index, ids, time is not None)
    if sparse.issparse(X):
        step, points = None, X @ np.random.default_rng(0).normal(size=(X.shape[1], 32))
    else:
        used = [n for n in X if found.roles[n] == roles.FEATURE and n not in found.questions]
        step = _feature_step(X, used, named["keep"], notes)
        numbers = pd.DataFrame(as_numbers(X[step.numbers]) + 0.0)  # so that −0 is 0
        features = [*(c for _, c in numbers.items()), *(X[name] for name in step.categories)]
        points = evidence.as_points(features, len(X))
    if doubt := check_classes(points, classes, codes):
        notes.append(doubt)
    for name in (name for name in classes.tolist() if str(name).casefold() in MISSING):
        notes.append(f"The label {name!r} was taken for a class. If it is a gap, make it None.")
    roles.ask(found.questions)
    if not points.size:
        left_out = "; ".join(f"{name!r}: {role}" for name, role in found.roles.items())
        raise ValueError(f"No column is left to learn from ({left_out}). Name one in keep.")
    notes += [note[0].upper() + note[1:] for note in found.notes]
    if labels.dtype.kind == "f" and (labels % 1).any():  # scikit-learn's k-NN takes no fractions
        labels = labels.astype(str)

    ties = _groups.ties(columns, found.roles, groups, len(labels), notes)
    if time is None:
        times, (together, looser) = None, _groups.with_copies(points, ties, notes)
        units = "groups" if pd.Index(ties).has_duplicates else "rows"
        premise = f"The {units} are taken to be independent."
    else:  # identical rows are not joined: a later row may well repeat an earlier one
        name = "time" if time.name is None else f"column {time.name!r}"
        times, together, looser = _time.ranks(time, name), _groups.linked(ties), None
        premise = "Each fold learned from the past, and was judged on what followed."
    named_y = pd.Series(labels, rows if step is None else X.index, name=label)
    return Inputs(X, named_y, codes, together, looser, times, step, found.roles, premise, notes)


def _as_table(X: Any) -> Any:
    """Return a DataFrame, unless X is sparse and too wide for the dense candidates."""
    check_unmasked("X", X)
    if sparse.issparse(X) and X.shape[-1] > REDUCED:
        X = sparse.csr_matrix(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        if not np.isfinite(X.data).all():
            raise ValueError("X is sparse and holds NaN or infinity. Fill those values in.")
        return X
    X = as_frame(X)
    if X.columns.has_duplicates:
        raise ValueError(f"Two columns are named {X.columns[X.columns.duplicated()][0]!r}.")
    return X


def _columns(X: Any) -> tuple[dict[Any, pd.Series], list[Any]]:
    """Return X's columns and index levels by name, and the names of those levels.

    A level is included only if it has a name or holds dates.
    """
    if sparse.issparse(X):
        return {}, []
    levels: dict[Any, pd.Series] = {}
    for k, name in enumerate(X.index.names):
        level = X.index.get_level_values(k)
        if name is None and isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            name = "index" if "index" not in [*X, *levels] else f"level_{k}"
        if name is not None and name not in X:
            levels[name] = pd.Series(level, name=name)
    return levels | dict(X.items()), list(levels)


def _told(named: dict[str, list[Any]], columns: Collection[Any], index: list[Any]) -> Any:
    """Check the columns that the user's options name, and return the role given to each."""
    for option, names in named.items():
        for name in names:
            if name not in columns:
                shown = ", ".join(map(repr, [*columns][:20])) or "none, as X is sparse and wide"
                raise ValueError(f"{option} must name a column of X ({shown}); got {name!r}.")
            if option == "keep" and name in index:
                raise ValueError(f"{name!r} is in the index. Pass X.reset_index() to keep it.")
    return roles.told(**named)


def _per_row(name: str, values: Any, X: Any) -> pd.Series:
    """Return an argument that has a value for each row."""
    if not isinstance(array := values, pd.Series | pd.DataFrame | pd.Index):
        series = nw.from_native(values, series_only=True, pass_through=True)
        array = as_labels(series.to_list() if isinstance(series, nw.Series) else values)
    if array.shape not in [(X.shape[0],), (X.shape[0], 1)]:
        got = repr(values) if array.ndim == 0 else f"shape {array.shape}"
        raise ValueError(f"{name} must hold a value for each of the {X.shape[0]} rows; got {got}.")
    column = pd.DataFrame(array).iloc[:, 0].rename(None)
    if name == "groups" and column.hasnans:
        raise ValueError("groups has missing values. Fill them in, or drop those rows.")
    if isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame):  # noqa: SIM102
        if not X.index.equals(values.index) and set(X.index) == set(values.index):
            raise ValueError(
                f"X and {name} have their index in different orders. Pass {name}.loc[X.index], or "
                f"{name}.to_numpy() if their rows already correspond."
            )
    return column


def _check_type(name: Any, column: pd.Series, is_kept: bool) -> None:
    """Refuse what is neither an amount nor a category. Dates are asked about, unless kept."""
    kind = "" if holds_numbers(column) else pd.api.types.infer_dtype(column := column.dropna())
    is_dates = roles.is_dated(column) or kind in ("date", "datetime", "time")
    if kind not in ("", "string", "categorical") and not (is_dates and not is_kept):
        for value in (value for value in column if not np.isscalar(value) or kind == "complex"):
            raise ValueError(
                f"Column {name!r} holds values such as {str(value)[:40]!r}, which are neither "
                f"amounts nor categories. Turn it into numbers, or pass drop={name!r}."
            )


def _feature_step(X: pd.DataFrame, used: list[Any], keep: list[Any], notes: list[str]) -> Columns:
    """Sort the features into amounts and categories, and refuse numbers that are stored as text."""
    numbers = [name for name in used if holds_numbers(X[name])]
    categories = [name for name in used if not holds_numbers(X[name])]
    for name in categories:
        levels = pd.Series(as_levels(X[name]).unique())
        distinct = levels[~levels.isin(GAPS)].tolist()
        if distinct and are_amounts(distinct) and X[name].dtype != "category" and name not in keep:
            raise ValueError(
                f"Column {name!r} holds numbers as text, such as {distinct[0][:40]!r}. Take off "
                "any units, and convert it with pandas.to_numeric. If they are codes of "
                f"categories, pass {argument('keep', name)}."
            )
        if len(levels) > roles.MAX_LEVELS:
            notes.append(
                f"Column {name!r} has {len(levels):,} values. The {roles.MAX_LEVELS} commonest "
                "are told apart, and the rest count as one."
            )
        # Note the values that pandas.read_csv would merge, such as None and a gap.
        read = pd.to_numeric(levels.mask(levels.isin(GAPS), "inf"), errors="coerce")
        if alike := levels[read.notna() & read.duplicated(keep=False)].tolist()[:4]:
            notes.append(
                f"In column {name!r}, {alike} are different values. pandas would read them as one: "
                "give read_csv keep_default_na=False, and dtype=str for that column."
            )
    return Columns(numbers, categories)
