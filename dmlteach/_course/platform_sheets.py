"""Moodle's grading worksheet and Canvas's gradebook: whose each row is, and where its mark goes.

The rules are those of Moodle's `assignfeedback_offline_grade_importer` and Canvas's
`GradebookImporter`.
"""

import csv
import io
import re
from pathlib import Path

from dmlteach._course.attempts import Work
from dmlteach._course.download import ANONYMOUS, CANVAS, MOODLE
from dmlteach._course.identity import letters, spellings

_IDENTIFIER = re.compile(r"(\D+?) ?(\d+)")  # Participant 17, in any language
_ASSIGNMENT = re.compile(r"(?s)(.*) \(\d+\)")  # Lab 1 (4321)
_DECIMAL = re.compile(r"\d+[.,]\d+")


class Sheet:
    """A platform's sheet. A row is named by its place in ``rows``."""

    platform: str
    column: int
    maximum: float | None = None
    decimal_mark = "."
    ids: dict[int, str]  # the platform's id in each row that is a student's

    def __init__(self, table: list[list[str]], separator: str) -> None:
        (self.header, *self.rows), self.separator = table, separator

    def cell(self, row: int, heading: str) -> str:
        return self.rows[row][self.header.index(heading)] if heading in self.header else ""

    def name(self, row: int) -> str:
        return self.rows[row][1 if self.platform == MOODLE else 0]

    def label(self, row: int) -> str:
        return f"{self.rows[row][0]} ({self.rows[row][1]})"

    def match(self, senders: dict[str, Work], by_number: bool) -> dict[str, list[int]]:
        """Return the rows of each student who came from this platform, found by their number.

        The name must match too, because a group's number may equal some student's. That check is
        skipped under blind marking, and with ``by_number``.
        """
        rows, found = {id: row for row, id in self.ids.items()}, {}
        for student, work in senders.items():
            if (row := rows.get(work.platform_id)) is not None:
                is_named = letters(work.name) in spellings(self.name(row))
                if is_named or by_number or work.name == ANONYMOUS:
                    found[student] = [row]
        return found

    def refusal(self, row: int) -> str:
        """Return why this row must be left as it is, if it must."""
        if self.cell(row, "Grade can be changed") == "No":
            return "Moodle has locked this grade"
        return "excused in Canvas" if self.rows[row][self.column] == "EX" else ""

    def to_csv(self, marks: dict[int, float]) -> bytes:
        writer = csv.writer(text := io.StringIO(), delimiter=self.separator)
        writer.writerow(self.header)
        for n, row in enumerate(map(list, self.rows)):
            if n in marks:
                row[self.column] = f"{marks[n]:.2f}".replace(".", self.decimal_mark)
            # For Canvas, leave out the students who get no mark: it would take a blank or an old
            # mark for a change. Moodle ignores both.
            if n in marks or n not in self.ids or self.platform == MOODLE:
                writer.writerow(row)
        return text.getvalue().encode()

    def _choose(self, fitting: list[int], choices: list[int]) -> int:
        if len(fitting) != 1:
            headings = ", ".join(repr(self.header[n]) for n in choices) or "none"
            raise ValueError(
                f"Say which column takes the marks, with --column. There are: {headings}."
            )
        return fitting[0]


class MoodleSheet(Sheet):
    """Moodle's worksheet. Its headings are in the lecturer's language, and their places vary."""

    platform = MOODLE

    def __init__(self, table: list[list[str]], separator: str, heading: str | None) -> None:
        super().__init__(table, separator)
        self.ids = {n: _IDENTIFIER.split(row[0])[2] for n, row in enumerate(self.rows)}
        columns = list(range(1, len(self.header) - 1))
        fitting = [n for n in columns if self.header[n] == (heading or "Grade")]
        if not fitting and not heading:  # The marks stand just before the maximum.
            fitting = [
                n for n in columns if self._is_maximum(n + 1) and not self._is_maximum(n + 2)
            ]
        self.column = self._choose(fitting, columns)
        maxima = {row[self.column + 1] for row in self.rows}
        self.maximum = _number(min(maxima))
        if len(maxima) > 1 or not self.maximum:
            raise ValueError(
                f"The column after {self.header[self.column]!r} does not hold the maximum grade. "
                "Name another with --column. If the assignment uses a scale, set it to points in "
                "Moodle, and download the worksheet again."
            )
        self.decimal_mark = "," if "," in min(maxima) else "."

    def _is_maximum(self, column: int) -> bool:
        cells = {"".join(row[column : column + 1]) for row in self.rows}
        return len(cells) == 1 and bool(_DECIMAL.fullmatch(min(cells)))

    def match(self, senders: dict[str, Work], by_number: bool) -> dict[str, list[int]]:
        """Return the rows of each sender, which for a team are those of all its members.

        The senders are teams if their names best match a column after that of the students' names.
        """
        names = {letters(work.name) for work in senders.values()} - {""}
        columns = [[letters(row[n]) for row in self.rows] for n in range(self.column)]
        n_found = [len(names & set(cells)) for cells in columns]
        if (best := n_found.index(max(n_found))) < 2:
            return super().match(senders, by_number)
        teams = {}
        for student, work in senders.items():
            members = [n for n, cell in enumerate(columns[best]) if cell == letters(work.name)]
            if len({self.rows[n][best] for n in members}) == 1:
                teams[student] = members
        return teams


class CanvasSheet(Sheet):
    platform = CANVAS

    def __init__(
        self, table: list[list[str]], separator: str, heading: str | None, lab: str
    ) -> None:
        super().__init__(table, separator)
        self.ids = {n: row[1] for n, row in enumerate(self.rows) if row[1].strip()}
        titles = {n: m[1] for n, h in enumerate(self.header) if (m := _ASSIGNMENT.fullmatch(h))}
        if heading:
            fitting = [n for n, title in titles.items() if heading in (title, self.header[n])]
        else:  # lab1 is "Lab 1: Triplets", and not "Lab 10"
            name = r"\W*".join(map(re.escape, letters(lab)))
            fitting = [n for n, t in titles.items() if re.search(rf"(?i)\b{name}(?!\w|\.\d)", t)]
        self.column = self._choose(fitting, list(titles))
        for row in self.rows:
            if "Points Possible" in row[0] and not row[1].strip():
                self.maximum = _number(row[self.column]) or None
                self.decimal_mark = "," if re.search(r",\d*$", row[self.column]) else "."


def read_sheet(path: Path, lab: str, heading: str | None) -> Sheet:
    csv.field_size_limit(2**31 - 1)  # a worksheet holds each student's online text
    try:
        text = path.read_bytes().decode("utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        table = [row for row in lines if any(row)]
    except (UnicodeError, csv.Error):
        raise ValueError(
            f"{path} is not a CSV file in UTF-8. Download it again, and do not save it from a "
            "spreadsheet program."
        ) from None
    if len(table) > 1 and len(set(map(len, table))) == 1 and len(table[0]) > 3:
        if "Student" in table[0][0] and table[0][1] == "ID":
            return CanvasSheet(table, separator, heading, lab)
        identifiers = [_IDENTIFIER.fullmatch(row[0]) for row in table[1:]]
        if all(identifiers) and len({row[0] for row in table}) == len(table):
            return MoodleSheet(table, separator, heading)
    raise ValueError(
        f"{path} is not a whole grading worksheet of Moodle's, nor a gradebook of Canvas's. In "
        "Moodle, choose 'Download grading worksheet' in the assignment. In Canvas, choose Export "
        "in Grades."
    )


def _number(text: str) -> float | None:
    """Read a number whose last point or comma is its decimal mark."""
    digits = re.sub(r"[.,\s](?=.*[.,])", "", text.strip()).replace(",", ".")
    return float(digits) if re.fullmatch(r"\d+(\.\d+)?", digits) else None
