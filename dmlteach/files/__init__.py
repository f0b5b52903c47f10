"""Read a labelled table from a file, as people really save it.

`text` turns the bytes into text; `layout`, `arff` or `workbook` that into the columns of `cells`;
and `labels` and `features` the columns into arrays. `roles` says which columns are features, from
the facts of `evidence`, and `reading` calls all these in turn. What has only one sensible reading
is read; what has two is refused, with the argument that settles it.
"""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from dmlteach._support.writing import expand_home
from dmlteach.files import roles
from dmlteach.files.cells import Table
from dmlteach.files.labels import labels_key
from dmlteach.files.reading import Labelled, labelled, opened

__all__ = ["load_file"]


def load_file(
    path: str | os.PathLike[str],
    target: str | int | None = None,
    *,
    keep: str | int | Iterable[str | int] = (),
    drop: str | int | Iterable[str | int] = (),
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    mixed: bool = False,
) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Read features and class labels from delimited text, a workbook, KEEL's format or ARFF.

    The format, the delimiter, and gzip, bzip2 or xz compression are recognised from the contents.
    The limits are 100 MB after decompression, and 100,000 columns.

    Parameters
    ----------
    path : str or path-like
        The file.
    target : str or int, optional
        The column of labels: its name in any letter case, or its position (0 is the first, -1
        the last; empty columns do not count). By default the one that the file declares, else
        the one named class, label or target, else the last.
    keep : str, int or a list of them, optional
        Columns to take as they are written. Such a feature stays in X, even if it looks like row
        numbers or is a declared category; such labels may have a class named ``NA``.
    drop : str, int or a list of them, optional
        Columns to leave out.
    header : bool, optional
        Whether the table's first row holds column names. Needed only if the file leaves it open.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if the file leaves it open, as with ``1,234``.
    encoding : str, optional
        Python's name for the file's encoding, such as ``"cp1251"`` or ``"utf-16-le"``. Not needed
        for UTF-8, Windows-1252, or a file that starts with a byte-order mark.
    sheet : str, optional
        The name of a workbook's sheet. By default the first that holds values.
    mixed : bool, optional
        Read a gap as NaN, and a column of text as pandas' categories, as `compare` takes them.
        Rows without a label are then skipped, with a warning that counts them.

    Returns
    -------
    X : pandas.DataFrame
        The measurements, as float64. One without a name is called after its position: x0, x1, ...
        A declared category becomes 0/1 columns. A column that identifies the rows, or repeats the
        labels, is no feature: it is in ``X.index``.
    y : numpy.ndarray
        The labels: integers if all are plain whole numbers, otherwise text as written.

    Raises
    ------
    ValueError
        If the file is unusable or ambiguous, or a column may be no feature. The message gives the
        line or column, and a remedy.

    Warns
    -----
    UserWarning
        For each column that is left out of the features, and for what may be a mistake.
    """
    options = {"keep": roles.listed(keep), "drop": roles.listed(drop)}
    if header not in (None, True, False) or type(header) is int:
        raise ValueError(f"header must be True, False or None; got {header!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.', ',' or None; got {decimal!r}.")
    with opened(path := expand_home(path), header, encoding, sheet) as table:
        read = labelled(table, target, options, decimal, mixed)
        X = _measurements(table, read)
    for message in table.warnings:
        warnings.warn(f"{path.name}: {message}", UserWarning, stacklevel=2)
    X.attrs[labels_key(read.y)] = read.label  # for the report of compare
    return X, read.y


def _measurements(table: Table, read: Labelled) -> pd.DataFrame:
    """Return the features. Left-out columns form the index, unless the user dropped them."""
    used, index, asked = {}, [], {}
    for name, role in read.found.roles.items():
        column, keep = read.columns[name], f" If it is a measurement, pass keep={name!r}."
        if role == roles.FEATURE:
            used[name] = column
        elif role != roles.DROPPED:
            index.append(pd.Index(column.to_numpy(), name=name))
            fact = f"column {name!r} {roles.REASONS[role]}, so it is in X.index and is no feature."
            table.warnings.append(fact + keep if column.dtype.kind in "if" else fact)
        if role != roles.FEATURE or name not in read.found.questions:
            continue
        # load_file makes no folds. So only warn of possible groups, and for a date offer keep in
        # place of time, which leaves the column for compare to use.
        finding, options = read.found.questions[name]
        if "groups" in options:
            remedy = f"If it names subjects, pass drop={name!r}, or give it to compare as groups."
            table.warnings.append(f"column {name!r} {finding}. {remedy}{keep}")
            read.reader.check(name, column)
        else:
            may_keep = read.reader.mixed or "keep" in options
            asked[name] = roles.Question(finding, ("drop", "keep") if may_keep else ("drop",))
    roles.ask(asked)
    if not used:
        raise ValueError(" ".join(["it needs a column of numbers to learn from.", *table.warnings]))
    table.warnings += read.found.notes
    X = pd.DataFrame(used) if read.reader.mixed else read.reader.as_numbers(used)
    return X.set_index(index) if index else X
