"""``dmlteach predict``: a file's rows as they were written, each with its predicted class."""

import argparse
import io
import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from dmlteach._support.writing import write_whole
from dmlteach.comparison._from_file import MODEL, VERSIONS, versions
from dmlteach.comparison._steps import Columns
from dmlteach.files import reading
from dmlteach.files.cells import Table, as_csv, is_date, mostly, plain
from dmlteach.files.features import Reader


def run(args: argparse.Namespace) -> None:
    path = args.model / MODEL if args.model.is_dir() else args.model
    if not path.is_file():
        raise FileNotFoundError(f"There is no model at {path}. Name the folder that compare saved.")
    if args.save and args.save.suffix.lower() != ".csv":
        raise ValueError(f"The rows are written as CSV, so {args.save} must end in .csv.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.simplefilter("ignore", InconsistentVersionWarning)  # ours, below, replaces it
        if changes := _changed_versions(path):
            warnings.warn(f"The model was saved with {changes}.", stacklevel=1)
        with _blaming_versions(path, changes):
            model = joblib.load(path)
            step = model[0]
        if not isinstance(step, Columns):
            raise ValueError(f"{path} is no model that compare fitted on a table.")
        with reading.opened(args.file, args.header, args.encoding, args.sheet) as table:
            rows = _features(table, step, args.decimal)
            if (is_blank := step.are_blank(rows)).all():
                raise ValueError("every row is blank in all of the model's features. Fill them in.")
            # Check the rows here, so that their errors are not blamed on the libraries' versions.
            step.transform(rows := rows[~is_blank])
        predicted = np.full(len(is_blank), "", dtype=object)
        with _blaming_versions(path, changes):
            predicted[~is_blank] = model.predict(rows)
    if is_blank.any():
        table.warnings.append(
            f"Rows that are blank in every feature ({is_blank.sum():,}, from line "
            f"{table.lines[is_blank.argmax()]}) were given no class."
        )
    for message in dict.fromkeys([*table.warnings, *(str(warning.message) for warning in caught)]):
        print(f"dmlteach: warning: {message}", file=sys.stderr)

    name = "predicted"
    while name in table.header:
        name += "_again"
    columns = (table.columns.get(column, [""] * len(predicted)) for column in table.header)
    text = as_csv([[*table.header.values(), name], *zip(*columns, predicted, strict=True)])
    if args.save is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        print(text, end="")
    # Without the byte-order mark, Excel misreads accented names.
    elif not write_whole(args.save, text.encode("utf-8-sig")):
        raise FileExistsError(f"{args.save} exists. Pass another name to --save.")
    else:
        print(f"Saved {len(predicted):,} rows in {args.save}.")


def _changed_versions(model: Path) -> str:
    """Name each library whose version is not the one that saved the model."""
    try:
        then, now = dict(json.loads(model.with_name(VERSIONS).read_bytes())), versions()
    except (OSError, ValueError, TypeError):
        return ""
    changed = (name for name in now if name != "dmlteach" and then.get(name) != now[name])
    return ", ".join(f"{name} {then.get(name)} (this is {now[name]})" for name in changed)


@contextmanager
def _blaming_versions(model: Path, changes: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a pickle can raise anything
        cause = f"It was saved with {changes}" if changes else "Other versions may have saved it"
        raise ValueError(
            f"{model} cannot be used ({type(error).__name__}: {error}). {cause}. Install the "
            "versions that saved it, or run compare again."
        ) from None


def _features(table: Table, step: Columns, decimal: str | None) -> pd.DataFrame:
    """Return the model's columns, each as the type that it had in training."""
    wanted = [*step.numbers, *step.categories]
    if pd.RangeIndex(len(step.columns_)).equals(step.columns_):  # fitted on an array
        if len(table.columns) != len(step.columns_):
            raise ValueError(f"it must have the model's {len(step.columns_)} columns, in order.")
        written = dict(enumerate(table.columns))
    else:
        spelt = {plain(n): n for n in table.header} | {n: n for n in table.header}
        written = {n: spelt.get(str(n), spelt.get(plain(str(n)), "")) for n in wanted}
        if absent := [name for name in wanted if not written[name]]:
            raise ValueError(f"it lacks the columns {absent}, which the model was fitted on.")
    numbers = {written[name] for name in step.numbers}
    reader = Reader(table, decimal, table.columns.keys() - numbers, set(), mixed=True)
    rows: dict[Any, Any] = dict.fromkeys(step.columns_, np.full(len(table.lines), np.nan))
    for name in (name for name in wanted if written[name] in table.columns):
        cells = table.columns[written[name]]
        if name in step.levels_:
            if mostly(is_date, set(cells)) and not mostly(is_date, step.levels_[name]):
                raise table.error(written[name], max(cells), "it holds dates, and not categories.")
            rows[name] = cells
        elif (column := reader.typed(written[name], as_declared=False)).dtype == float:
            reader.check(written[name], column)
            rows[name] = column
        else:
            reader.refuse_text(written[name])
    return pd.DataFrame(rows)
