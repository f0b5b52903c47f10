"""Find and read a student's notebook, whatever it is called and however much of it arrived."""

import contextlib
import hashlib
import json
import math
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode, v4
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import compute_checksum, is_solution

from dmlteach._course.dates import TIMESTAMP

ORIGIN = ".origin.json"
#: For each student, lab and mark given by hand, a hash of the work for which it was given.
REVIEWED = Path("reviewed.json")
_A_WHILE = 60  # seconds


def folder(course: CourseDirectory, step: str, lab: str, student: str = ".") -> Path:
    """Return where nbgrader keeps a step's files: "source", "release", "submitted" and so on."""
    return Path(course.format_path(getattr(course, f"{step}_directory"), student, lab))


def notebooks(place: Path) -> list[Path]:
    return sorted(place.glob("[!.]*.ipynb"))


def autograded(course: CourseDirectory, lab: str, student: str) -> list[Path]:
    found = notebooks(folder(course, "autograded", lab, student))  # may include stray copies
    return [path for path in found if (folder(course, "source", lab) / path.name).exists()]


def grade_id(cell: NotebookNode) -> str | None:
    return cell.metadata.get("nbgrader", {}).get("grade_id")


def record(path: Path) -> dict[str, Any]:
    """Return the notes and the fingerprint of a marked notebook. Plain nbgrader leaves neither.

    The fingerprint comes last, so a notebook whose marking was cut short has only notes. One that
    is damaged is taken for such a notebook.
    """
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        return json.loads(path.read_bytes())["metadata"].get("dmlteach", {})
    return {"notes": []}


def read_reviewed() -> dict[str, Any]:
    try:
        return dict(json.loads(REVIEWED.read_bytes())) if REVIEWED.exists() else {}
    except (ValueError, TypeError):
        raise ValueError(f"{REVIEWED} is damaged. Delete it: it holds no marks.") from None


def expect_released_names(notebooks: list[str], **_: str) -> None:
    """Replace the names of a student's notebooks, in place, by those of the released ones.

    nbgrader skips a name that it does not know. `SubmissionExporter` then finds the real file.
    """
    place = Path(notebooks[0]).parent
    released = sorted(Path("release", place.name).glob("[!.]*.ipynb"))
    notebooks[:] = [str(place / path.name) for path in released] or notebooks


class SubmissionExporter(NotebookExporter):
    """Load a notebook for each of nbgrader's two passes over a submission.

    The first pass makes a clean copy, and gets the student's file from `read_submission`. The
    second marks that copy, and gets the fingerprint to store in it.
    """

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        course, path = self.parent.coursedir, Path(filename)  # type: ignore[union-attr]
        lab, student = resources["nbgrader"]["assignment"], resources["nbgrader"]["student"]
        released = folder(course, "release", lab) / path.name
        resources["released"] = nbformat.read(released, 4)
        if path.parent == folder(course, "submitted", lab, student):
            return self.from_notebook_node(read_submission(path.parent, released), resources)
        with Gradebook(course.db_url, course.course_id) as book:
            # Use self.config: under plain nbgrader, course.config is from before the
            # configuration file was read.
            resources["fingerprint"] = fingerprint(course, self.config, book, lab, student)
        return super().from_filename(filename, resources, **options)


def is_marked(course: CourseDirectory, book: Gradebook, lab: str, student: str) -> bool:
    """Return whether the current submission has been marked, and with the current tests."""
    found = {record(path).get("fingerprint") for path in autograded(course, lab, student)}
    return found == {fingerprint(course, course.config, book, lab, student)}


def fingerprint(
    course: CourseDirectory, config: Any, book: Gradebook, lab: str, student: str
) -> str:
    """Return a hash of all that decides the marks for code."""
    cells = [cell for nb in book.find_assignment(lab).notebooks for cell in nb.source_cells]
    timeouts = [config[name].get("timeout") for name in ("Execute", "ExecuteToTheEnd")]
    parts: list[Any] = [sorted(cell.checksum for cell in cells), timeouts]
    place, source = folder(course, "submitted", lab, student), folder(course, "source", lab)
    paths = files_in(place)
    copies = [path for path in paths if is_notebook(path.name)]
    parts += [_came_later(place, a, b) for a in copies for b in copies]
    for path in paths + [path for path in files_in(source) if path.suffix != ".ipynb"]:
        parts += [path.name, hashlib.sha256(_content(path)).hexdigest()]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def is_notebook(name: str) -> bool:
    return ".ipynb" in name.lower()  # some browsers add .txt or .json


def _content(path: Path) -> bytes:
    return path.read_bytes() if os.access(path, os.R_OK) else b""


def _came_later(place: Path, one: Path, other: Path) -> bool:
    """Return whether the notebook ``one`` arrived after ``other``.

    Collected notebooks go in the order of the record. Those put here by hand follow them, in the
    order in which they were saved, if that was over a minute apart.
    """
    order = origin(place).get("order", {})
    a, b = (order.get(content_hash(_content(path)), math.inf) for path in (one, other))
    if a == b == math.inf:
        return one.stat().st_mtime - other.stat().st_mtime > _A_WHILE
    return bool(a > b)


def arrival_ranks(place: Path) -> dict[str, int]:
    """Return for each notebook in a folder, by its hash, how many of the others came before it."""
    paths = [path for path in files_in(place) if is_notebook(path.name)]
    ranks = {a: sum(_came_later(place, a, b) for b in paths if b != a) for a in paths}
    return {content_hash(_content(path)): rank for path, rank in ranks.items()}


def origin(place: Path) -> dict[str, Any]:
    """Return the label that `dmlteach collect` gave this folder, if any."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((place / ORIGIN).read_bytes()))
    return {}


class _Copy(NamedTuple):
    path: Path
    cells: list[NotebookNode]
    n_answers: int
    is_whole: bool


def cells_of(path: Path) -> list[NotebookNode]:
    """Read a notebook of the course's own. Validating it too would take ten times as long."""
    return v4.reads(path.read_text("utf-8-sig")).cells


def lab_cells(path: Path) -> dict[Any, NotebookNode]:
    return {grade_id(cell): cell for cell in cells_of(path) if grade_id(cell)}


def read_copy(content: bytes, lab: dict) -> tuple[list[NotebookNode], int, bool] | None:
    """If this is a copy of the lab, return its cells, how many it answers, and if it is whole."""
    by_text = {cell.source: None if is_solution(cell) else id for id, cell in lab.items()}
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        stored, whole = _stored_cells(content.decode("utf-8-sig", errors="replace"))
        cells = [_clean(cell, lab, by_text) for cell in stored]
        ids = set(map(grade_id, cells)) - {None}
        edited = {grade_id(c) for c in cells if c.source.strip() and c.source not in by_text}
        # Require over three quarters of its ids to be this lab's. Different labs share only a few,
        # such as "settings".
        if 4 * len(ids & lab.keys()) > 3 * len(ids) and (whole or edited & lab.keys()):
            return cells, len(edited - {"settings"}), whole
    return None


def read_submission(place: Path, released: Path) -> NotebookNode:
    """Return the latest copy of the lab in ``place``, with notes for the lecturer.

    Its cells keep no outputs or tags. Those that come from the lab have their ``grade_id``.
    """
    lab, found, paths = lab_cells(released), [], files_in(place)
    for path in paths:
        if is_notebook(path.name) and (read := read_copy(_content(path), lab)):
            found.append(_Copy(path, *read))
    if not found:
        if len(paths) == 1 and not paths[0].stat().st_size:
            raise ValueError(f"{paths[0].name} is empty. Ask for it again")
        raise ValueError(f"no readable copy of {released.name}; the folder holds {_names(paths)}")
    answered = [copy for copy in found if copy.n_answers] or found
    latest = [a for a in answered if not any(_came_later(place, b.path, a.path) for b in answered)]
    copy, notes = max(latest, key=_order_by_name), []
    if not copy.is_whole:
        notes.append("the file is cut short or damaged, and is marked as far as it goes")
    if len(latest) > 1:
        notes.append(
            f"marked from {copy.path.name}, chosen by name of {len(latest)} that came together"
        )
    elif len(found) > 1:
        notes.append(f"marked from {copy.path.name}, the latest answered of {len(found)}")
    elif copy.path.name != released.name:
        notes.append(f"marked from {copy.path.name}")
    in_lab = {path.name for path in released.parent.iterdir()} - {released.name}
    if rest := [path for path in paths if path != copy.path and path.name not in in_lab]:
        notes.append(f"not marked: {_names(rest)}")
    # Hash the other files too, since an answer may show a picture that lies beside the notebook.
    others = [p for p in rest if not is_notebook(p.name) and os.access(p, os.R_OK)]
    beside = digest({path.name: path.read_bytes() for path in others}) if others else None
    metadata = {"dmlteach": {"notes": notes, "beside": beside}}
    return v4.new_notebook(cells=copy.cells, metadata=metadata)


def digest(files: dict[str, bytes]) -> str:
    parts = sorted((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def folder_digest(place: Path) -> str:
    return digest({path.relative_to(place).as_posix(): _content(path) for path in files_in(place)})


def _order_by_name(copy: _Copy) -> tuple[Any, ...]:
    """Put "lab (2)" after "lab (1)", then more answers after fewer, and then the longer name."""
    number = re.search(r"(?:\(|-(?:Copy)?|[_ ]v)(\d\d?)\)?\.ipynb", copy.path.name)
    return int(number[1]) if number else 0, copy.n_answers, len(copy.path.name), copy.path


def files_in(place: Path) -> list[Path]:
    """Return the files in a folder and below it, except hidden ones and its timestamp.txt."""
    files = (p for p in sorted(place.rglob("*")) if p.is_file() and p != place / TIMESTAMP)
    return [path for path in files if "/." not in f"/{path.relative_to(place).as_posix()}"]


def _names(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths) or "nothing"


def _stored_cells(text: str) -> tuple[list[Any], bool]:
    """Return a notebook's cells, or those before the damage, and whether the file is whole."""
    with contextlib.suppress(ValueError):
        return json.loads(text)["cells"], True
    cells, end = [], text.index("[", text.index('"cells"'))
    with contextlib.suppress(ValueError):
        while start := re.compile(r"\s*[\[,]\s*").match(text, end):
            cell, end = json.JSONDecoder().raw_decode(text, start.end())
            cells.append(cell)
    return cells, False


def _clean(stored: Any, lab: dict, by_text: dict) -> NotebookNode:
    """Return a new cell with only a stored cell's type, text, attachments and ``grade_id``."""
    cell = getattr(v4, f"new_{stored['cell_type']}_cell")("".join(stored["source"]))
    if cell.cell_type == "markdown" and stored.get("attachments"):
        cell.attachments = stored["attachments"]
    # Identify the cell by its metadata, else its id, else its text: editors may drop the first two.
    id = stored.get("metadata", {}).get("nbgrader", {}).get("grade_id")
    if id := id or (stored["id"] if stored.get("id") in lab else by_text.get(cell.source)):
        cell.metadata["nbgrader"] = {"grade_id": id}
        # Give an unedited cell the lab's current text, which may have been reworded. Leave the
        # settings cell alone, so that another variant is noticed.
        if id in lab and id != "settings" and _is_as_handed_out(stored, cell.source):
            cell.source = lab[id].source
    return cell


def _is_as_handed_out(stored: Any, source: str) -> bool:
    with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):
        cell = nbformat.from_dict(stored | {"source": source})
        return bool(cell.metadata.nbgrader.checksum == compute_checksum(cell))
    return False
