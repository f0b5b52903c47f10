"""From delimited text to columns: the delimiter, the titles and the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from statistics import median_high

from dmlteach.files.advice import argument
from dmlteach.files.cells import LABEL_NAMES, MISSING, NO_ROWS, Table, extent, is_number, to_columns

_SAMPLE_ROWS = 100
_BADLY_SPLIT = re.compile(r'\d[,;\t|"]|[,;\t|][-+.\d]|\d\s+[-+.\d]')
# A comment line, as NumPy writes it. But "# of legs" starts a header, and "# 12," a row.
_COMMENT = re.compile(r"^# (?!of |\d+[,;\t])(.*)", re.MULTILINE)

Row = tuple[int, list[str]]  # a line number, and the cells on that line


def read(text: str, header: bool | None) -> Table:
    plain = _COMMENT.sub("", text)
    delimiter = _delimiter(io.StringIO(plain))
    rows = _rows(io.StringIO(plain), delimiter)
    if delimiter == "\t" and re.search(r"(?m)(^|\t)\t", plain):
        rows = _without_spare_tabs(list(rows))
    return from_rows(rows, header, delimiter, text)


def from_rows(rows: Iterator[Row], header: bool | None, delimiter: str, text: str = "") -> Table:
    """Find the table among rows that are not empty. ``text`` is what they were split from."""
    top = list(islice(rows, 2 * _SAMPLE_ROWS))
    width = median_high(extent(cells) for _, cells in top[len(top) // 2 :])
    start = _table_start([cells for _, cells in top], width, header)
    line, first = top[start]
    # Add the header cell that R's write.table omits above its row names. Between commas, require a
    # decimal point or a quote, since a decimal comma also makes a row longer than the header.
    is_short = len(first) == width - 1 and (delimiter != "," or re.search(r'\d\.\d|^"', text))
    if is_short and _are_row_names([cells[0] for _, cells in top[start + 1 :]]):
        first.insert(0, "")
    # The first row sets the width, but may leave cells at its end empty.
    n_cells = min(len(first), max(width, extent(first)))
    columns, lines = to_columns(chain(top[start:], rows), n_cells, f"line {line} has")
    columns = [column for column in columns if any(column)]

    evidence = _has_header(columns)
    names = _commented_names(text, line, len(columns)) if header is not False else []
    if evidence or not names:
        if header is None:
            header = evidence
        if header is None:
            either = f"{argument('header', True)} or {argument('header', False)}"
            raise ValueError(f"line {line} could be column names or data. Pass {either}.")
        if header:
            names, lines = [" ".join(column.pop(0).split()) for column in columns], lines[1:]
        else:
            names = [""] * len(columns)
    table = Table(names, columns, lines, delimiter)
    for line, cells in top[:start]:
        if _n_filled(cells) == width and delimiter != " ":  # split at spaces, any title may fit
            table.warnings.append(f"line {line} was skipped as a title. Check the column names.")
    return table


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that are not empty, without stray spaces."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            # A name may be wrapped over lines, but an unclosed quote swallows whole rows.
            if reader.line_num > line and re.search(r"\n.*\d[,;\t| ]+[-+.\d]", "\0".join(cells)):
                raise csv.Error("a quotation runs on into the next rows")
            if any(cells := list(map(str.strip, cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be split ({error}). Check its quotes.") from None


def _delimiter(lines: Iterable[str]) -> str:
    """Choose the delimiter that leaves the fewest uneven rows and half-split numbers."""
    sample = [*islice((line[:100_000] for line in lines if line.strip(",;| \t\n")), _SAMPLE_ROWS)]
    if not sample:
        raise ValueError(NO_ROWS)
    faults = {}
    for delimiter in "\t;,| ":
        # A line at a time, so that an unclosed quote spoils only its own line.
        rows = [cells for line in sample for _, cells in _rows([line], delimiter)]
        rows = [cells for cells in rows if re.search(r"\d", "".join(cells))] or rows
        rows = rows[len(rows) // 2 :]  # the second half, which is below any title
        if rows and (filled := median_high(map(_n_filled, rows))) > 1:
            width = median_high(map(len, rows))
            uneven = [len(cells) != width and _n_filled(cells) != filled for cells in rows]
            halves = [not is_number(cell) for cell in filter(_BADLY_SPLIT.search, chain(*rows))]
            faults[delimiter] = sum(uneven) + sum(halves)
    if not faults:  # there is only one column
        return ","
    best, last = min(faults, key=faults.__getitem__), sample[-1].strip()
    if best == "," and faults.get(" ") == 0 and re.match(r"[-+−]?\d+,\d\S*\s", last):
        raise ValueError(f"{last[:40]!r} can be split at its comma or at its space. Use tabs.")
    return best


def _without_spare_tabs(rows: list[Row]) -> Iterator[Row]:
    """Move the empty cells of each complete row to its end, if spare tabs make the rows uneven."""
    filled = median_high(_n_filled(cells) for _, cells in rows)
    full = [cells for _, cells in rows if _n_filled(cells) == filled]
    if len(set(map(len, full))) > 1 and len(set(map(extent, full))) > 1:
        for cells in full:
            cells.sort(key=lambda cell: not cell)  # empty cells go last; the rest keep their order
    return iter(rows)


def _table_start(rows: list[list[str]], width: int, header: bool | None) -> int:
    """Return the position of the header, or else of the first row of data."""
    data = (cells for cells in rows if any(map(is_number, cells)))
    counts = Counter(place for cells in data for place in enumerate(cells) if place[1])
    usual = {(j, cell) for (j, cell), count in counts.items() if count > 2 and not is_number(cell)}

    def is_words(cells: list[str]) -> bool:
        if re.match(r"[-+]?[\d.]+[,;\t| ]+[-+.\d]", cells[0]):
            return False  # data, even if split by some other delimiter
        if len(cells) >= width and usual & {*enumerate(cells)}:
            return False  # data without numbers, since its words recur below
        n_numbers = sum(map(is_number, cells))
        return not n_numbers or (extent(cells) != width and 2 * n_numbers <= _n_filled(cells))

    def may_be_header(cells: list[str]) -> bool:
        # A header of the wrong width must not pass for a title: it may reveal badly split rows.
        is_title = _n_filled(cells) == 1 or cells[0].startswith("#")
        is_ruled_out = header is False and not any(map(is_number, cells))
        return extent(cells) == width or not (is_title or is_ruled_out)

    words = list(takewhile(is_words, rows))
    if len(words) == len(rows):  # no row looks like data: take the first of full width
        return next((i for i, cells in enumerate(rows) if extent(cells) == width), 0)
    return max((i for i, cells in enumerate(words) if may_be_header(cells)), default=len(words))


def _has_header(columns: list[list[str]]) -> bool | None:
    """Return whether the first row is names, by how it differs from the rest; None if unclear."""
    over_numbers, new_words, recurs, n_fractions = [], [], False, 0
    for first, *below in columns:
        sample = below[:_SAMPLE_ROWS]
        if 2 * sum(map(is_number, sample)) > len(sample):
            over_numbers.append(first)
            if not any(cell.lstrip("-").isdigit() for cell in sample):
                n_fractions += len(sample)
        elif len(set(below)) < len(below) and first not in below:
            new_words.append(first.casefold())
        elif below.count(first) > 1:  # a class; once only might be a repeated header
            recurs = True
    numbers = [cell for cell in over_numbers if is_number(cell)]
    words = {cell.casefold() for cell in over_numbers if not is_number(cell)} - MISSING
    if recurs and (numbers or not words):
        return False
    if not recurs and (not numbers or LABEL_NAMES & {*words, *new_words}):
        return True
    # Leave it open if the numbers could be names: they count up, or are whole above fractions.
    counts = (list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
    are_names = numbers[:3] == ["0", "1", "2"] or (len(numbers) > 1 and numbers in counts)
    if words or new_words or are_names or ("".join(numbers).isdigit() and n_fractions >= 10):
        return None
    return False


def _commented_names(text: str, first_line: int, width: int) -> list[str]:
    """Return the names in the last comment above the table that has one for each column."""
    comments = _COMMENT.findall("".join(islice(io.StringIO(text), first_line)))
    splits = [cells for mark in " |,;\t" for _, cells in _rows(comments, mark)]
    return next((cells for cells in reversed(splits) if len(cells) == width), [])


def _are_row_names(cells: list[str]) -> bool:
    """Return whether the cells could be row names: all different, and mostly not fractions."""
    fractions = [cell for cell in cells if is_number(cell) and not cell.isdigit()]
    return 1 < len(set(cells)) == len(cells) > 2 * len(fractions)


def _n_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")
