"""The steps from a path to typed columns with roles, which `load_file` and the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dmlteach.files import arff, features, labels, layout, roles, text, workbook
from dmlteach.files.cells import Table, as_ids


@contextmanager
def opened(
    path: Path, header: bool | None, encoding: str | None, sheet: str | None
) -> Iterator[Table]:
    """Yield the file's cells. An error, also in the caller's block, gets the file's name."""
    try:
        content = text.read_bytes(path)
        if content.startswith(workbook.MARK):
            yield workbook.read(content, header, sheet)
        elif sheet is not None:
            raise ValueError("it is no workbook, and has no sheets. Name none.")
        elif arff.DECLARATION.search(decoded := text.decode(content, encoding)):
            yield arff.read(decoded)
        else:
            yield layout.read(decoded, header)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


class Labelled(NamedTuple):
    columns: dict[str, Any]  # all but the labels
    y: NDArray[Any]
    label: str
    named: dict[str, list[str]]  # by each of the user's options
    found: roles.Roles
    reader: features.Reader


def labelled(
    table: Table, target: str | int | None, options: dict[str, Any], decimal: Any, mixed: bool
) -> Labelled:
    """Find the labels, and give the other columns their types and roles.

    ``options`` holds the columns that the user named in keep, drop, groups and time.
    """
    if len(table.columns) < 2:
        raise ValueError(
            "it has only one column, and needs a feature and the labels. Put commas or tabs "
            "between a row's values."
        )
    empty = (name for name in table.header if name not in table.columns)
    table.warnings += [f"column {name!r} has no values, and was left out." for name in empty]
    named = {key: [table.find(name, key) for name in names] for key, names in options.items()}
    given = dict.fromkeys(table.excluded, roles.EXCLUDED) | roles.told(**named)
    unwanted = {name for names in named.values() for name in names} - {*named["keep"]}
    label = labels.find(table, target, unwanted)
    if label in unwanted:
        raise ValueError(f"column {label!r} holds the labels, and can have no other role.")
    as_written = given.pop(label, None) == roles.FEATURE or label in table.categories
    labels.require_all(table, label, as_written, may_skip=mixed)
    unread = {label, *table.index, *given} - ({*named["keep"]} - {label})
    reader = features.Reader(table, decimal, unread, {*named["keep"]}, mixed)
    y = labels.read(table, label, reader.mark, as_written)

    others = (name for name in table.columns if name != label)
    columns = {name: reader.typed(name, mixed or name not in reader.keep) for name in others}
    groups = next((as_ids(table.columns[name]) for name in named.get("groups", ())), None)
    # Read numbers of over 15 digits exactly: as floats, different ids could become equal.
    long = (n for n, column in columns.items() if column.dtype == float and column.max() > 1e15)
    exact = columns | {name: reader.exact(name, columns[name]) for name in long}
    found = roles.assign(exact, y, label, given, table.index, groups, "time" in named, table.dates)
    for name, role in found.roles.items():
        if role != roles.FEATURE:
            columns[name] = reader.exact(name, columns[name])
        elif name not in found.questions:
            reader.check(name, columns[name])
    used = [columns[name] for name, role in found.roles.items() if role == roles.FEATURE]
    labels.check(table, label, y, used, as_written)
    return Labelled(columns, y, label, named, found, reader)
