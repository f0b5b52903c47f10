"""``dmlteach release``: set a lab's data and seed, try the model solution, write the release."""

import json
import os
import re
from collections.abc import Iterable

import nbformat
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import Execute

from dmlteach._course.course import convert, open_course
from dmlteach._course.spreadsheet import refresh, students
from dmlteach._course.submission import folder, grade_id, notebooks
from dmlteach._support.writing import write_whole

_SETTING = re.compile(r"^(DATA|SEED) = (.*)$", re.MULTILINE)
_MEND = "Mend the lab, or choose another variant."
_FORCE = "Lay out a new course for a new class, or add --force to mark them on it."


def release(lab: str, data: str | None, seed: int | None, force: bool = False) -> None:
    course = open_course(lab)
    source, target = folder(course, "source", lab), folder(course, "release", lab)
    sources = {path: nbformat.read(path, 4) for path in notebooks(source)}
    wanted = {k: json.dumps(v) for k, v in [("DATA", data), ("SEED", seed)] if v is not None}
    for cell in _settings_cells(sources.values()):
        cell.source = _SETTING.sub(lambda m: f"{m[1]} = {wanted.get(m[1], m[2])}", cell.source)
    settings = _settings(sources.values())
    if unknown := wanted.keys() - settings.keys():
        raise ValueError(f"{lab} has no {min(unknown)} to set. Leave that option out.")
    handed_out = _settings([nbformat.read(path, 4) for path in notebooks(target)]) or settings
    if students(course, lab) and handed_out != settings and not force:
        raise ValueError(f"Students have submitted {lab}, and never saw this variant. {_FORCE}")

    variant = ", ".join(f"{name} = {value}" for name, value in settings.items())
    print(f"Running the model solution of {lab} with {variant}.", flush=True)
    for notebook in sources.values():
        run = Execute(parent=course, record_timing=False)
        run.preprocess(notebook, {"metadata": {"path": source}})
        errors = [(c, e) for c in notebook.cells for e in c.get("outputs", []) if "ename" in e]
        for cell, error in errors:
            failure = f"fails in the cell {cell.get('id')}:\n{error.evalue or error.ename}"
            raise ValueError(f"The model solution {failure}\nNothing is changed. {_MEND}")

    before = {path: path.read_bytes() for path in [*sources, *notebooks(target)]}
    try:
        for path, notebook in sources.items() if wanted else ():
            write_whole(path, nbformat.writes(notebook).encode(), replace=True)
        place = course.format_path(course.source_directory, ".", lab)  # nbgrader needs its "./"
        if not convert(GenerateAssignment, course, [place], list(sources)):
            raise ValueError("Nothing is changed, as nbgrader failed. grading.log says why.")
    except BaseException:
        for path, content in before.items():
            write_whole(path, content, replace=True)
        raise
    refresh(course)
    print(f"It gets every mark for code. Hand out what is in {os.path.relpath(target)}.")
    if wanted:
        print("Check the written model answers: they still quote the original data and seed.")


def _settings_cells(found: Iterable[nbformat.NotebookNode]) -> list[nbformat.NotebookNode]:
    return [cell for notebook in found for cell in notebook.cells if grade_id(cell) == "settings"]


def _settings(found: Iterable[nbformat.NotebookNode]) -> dict[str, str]:
    return dict(pair for cell in _settings_cells(found) for pair in _SETTING.findall(cell.source))
