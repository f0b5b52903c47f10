"""Find and read a student's notebook, whatever it is called and however much of it arrived."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import nbformat
from nbconvert.exporters import NotebookExporter
from nbformat import NotebookNode, v4
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import is_solution


def folder(course: CourseDirectory, step: str, lab: str, student: str = ".") -> Path:
    """Return where nbgrader keeps a step's files: "source", "release", "submitted" and so on."""
    return Path(course.format_path(getattr(course, f"{step}_directory"), student, lab))


def notebooks(place: Path) -> list[Path]:
    return sorted(place.glob("[!.]*.ipynb"))


def autograded(course: CourseDirectory, lab: str, student: str) -> list[Path]:
    found = notebooks(folder(course, "autograded", lab, student))  # and, at times, stray copies
    return [path for path in found if (folder(course, "source", lab) / path.name).exists()]


def grade_id(cell: NotebookNode) -> str | None:
    return cell.metadata.get("nbgrader", {}).get("grade_id")


def record(path: Path) -> dict[str, Any]:
    """Return the notes and the fingerprint of a marked notebook. Plain nbgrader leaves neither."""
    return json.loads(path.read_bytes())["metadata"].get("dmlteach", {})


def expect_released_names(notebooks: list[str], **_: str) -> None:
    """Make nbgrader, which skips names it does not know, ask `SubmissionExporter` for ours."""
    place = Path(notebooks[0]).parent
    released = sorted(Path("release", place.name).glob("[!.]*.ipynb"))
    notebooks[:] = [str(place / path.name) for path in released] or notebooks


class SubmissionExporter(NotebookExporter):
    """nbgrader converts twice: from submitted/ to a clean copy, and from that to a marked one."""

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        course, path = self.parent.coursedir, Path(filename)  # type: ignore[union-attr]
        lab, student = resources["nbgrader"]["assignment"], resources["nbgrader"]["student"]
        if path.parent == folder(course, "submitted", lab, student):
            released = folder(course, "release", lab) / path.name
            resources["released"] = nbformat.read(released, 4)
            return self.from_notebook_node(read_submission(path.parent, released), resources)
        resources["fingerprint"] = fingerprint(course, lab, student)
        return super().from_filename(filename, resources, **options)


def fingerprint(course: CourseDirectory, lab: str, student: str) -> str:
    """Return a hash of what decides the marks: the submitted files, and the lab's tests."""
    with Gradebook(course.db_url, course.course_id) as book:
        cells = [cell for nb in book.find_assignment(lab).notebooks for cell in nb.source_cells]
        digest = hashlib.sha256(str(sorted(cell.checksum for cell in cells)).encode())
    for path in _files(folder(course, "submitted", lab, student)):
        digest.update(path.read_bytes() if os.access(path, os.R_OK) else b"")
    return digest.hexdigest()


def read_submission(place: Path, released: Path) -> NotebookNode:
    """Return the copy of the lab in ``place`` that has most answers, with notes for the lecturer.

    Its cells keep no outputs or tags. Those that come from the lab have their ``grade_id``.
    """
    lab = {grade_id(cell): cell for cell in nbformat.read(released, 4).cells if grade_id(cell)}
    by_text = {cell.source: None if is_solution(cell) else id for id, cell in lab.items()}
    found = []
    for path in _files(place, "*.ipynb*"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored, whole = _stored_cells(path.read_text("utf-8-sig", errors="replace"))
            cells = [_clean(cell, lab, by_text) for cell in stored]
            ids = set(map(grade_id, cells)) - {None}
            edited = {grade_id(c) for c in cells if c.source not in by_text} & lab.keys()
            # The labs share some ids, such as "settings", but far from three quarters of them.
            if 4 * len(ids & lab.keys()) > 3 * len(ids) and (whole or edited):
                found.append((len(edited), path.name == released.name, whole, path, cells))
    if not found:
        names = ", ".join(path.name for path in _files(place)) or "nothing"
        raise ValueError(f"no readable copy of {released.name}; the folder holds {names}")
    _, same_name, whole, path, cells = max(found)
    notes = [] if whole else ["the file is cut short or damaged, and is marked as far as it goes"]
    if len(found) > 1:
        notes.append(f"marked from {path.name}, the fullest of {len(found)}")
    elif not same_name:
        notes.append(f"marked from {path.name}")
    return v4.new_notebook(cells=cells, metadata={"dmlteach": {"notes": notes}})


def _files(place: Path, pattern: str = "*") -> list[Path]:
    files = (path for path in sorted(place.rglob(pattern)) if path.is_file())
    return [path for path in files if "/." not in f"/{path.relative_to(place).as_posix()}"]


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
    cell = getattr(v4, f"new_{stored['cell_type']}_cell")("".join(stored["source"]))
    if cell.cell_type == "markdown" and stored.get("attachments"):
        cell.attachments = stored["attachments"]
    # Some editors drop a cell's metadata, and some its id as well.
    id = stored.get("metadata", {}).get("nbgrader", {}).get("grade_id")
    if id := id or (stored["id"] if stored.get("id") in lab else by_text.get(cell.source)):
        cell.metadata["nbgrader"] = {"grade_id": id}
    return cell
