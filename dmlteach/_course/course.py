"""The course in the working folder, and nbgrader's converters run on chosen folders of it."""

import logging
import os
import secrets
import sysconfig
import tempfile
import warnings
from pathlib import Path
from typing import Any

import zmq
from nbgrader.api import Gradebook
from nbgrader.apps.baseapp import NbGrader
from nbgrader.converters import NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from dmlteach._course.submission import folder, notebooks
from dmlteach.grading import configure


class _Course(CourseDirectory):
    def get_existing_timestamp(self, dest_path: str) -> Any:
        return None  # nbgrader misreads some times, and `ledger.settle` dates all work afterwards


def open_course(lab: str | None = None) -> CourseDirectory:
    """Return the course in the working folder, with the lecturer's settings laid over ours.

    Ours apply even if nbgrader_config.py does not call `configure`.
    """
    if not Path("nbgrader_config.py").is_file():
        raise FileNotFoundError(
            "There is no nbgrader_config.py here. Work in the folder that `dmlteach course` made."
        )
    # Put this environment first, as it may not be activated: nbgrader runs alembic and a kernel.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    configure(config := Config())
    (app := NbGrader()).load_config_file()
    if zmq.has("curve"):  # encrypt, or every kernel prints a warning over the progress bar
        config.KernelManager.transport_encryption = "auto"
    if os.name == "posix" and "KernelManager" not in app.config:
        # Talk to kernels through socket files. Jupyter chooses a free TCP port some seconds before
        # the kernel opens it, and in that time another kernel can take it.
        config.KernelManager.transport = "ipc"
        config.KernelManager.ip = os.path.join(tempfile.gettempdir(), f"dml-{secrets.token_hex(6)}")
    config.merge(app.config)
    if excluded := config.CourseDirectory.get("student_id_exclude"):  # nbgrader keeps the spaces
        config.CourseDirectory.student_id_exclude = ",".join(map(str.strip, excluded.split(",")))
    log = logging.Logger("nbgrader", logging.WARNING)
    log.addHandler(logging.FileHandler("grading.log", encoding="utf-8", delay=True))
    course = _Course(config=config, log=log)
    if course.db_url.startswith("sqlite:") and "?" not in course.db_url:
        course.db_url += "?timeout=120"  # seconds to wait while another process is writing marks
    if lab is not None and not notebooks(folder(course, "source", lab)):
        labs = ", ".join(sorted(path.name for path in folder(course, "source", ".").glob("[!.]*")))
        raise ValueError(f"There is no lab named {lab} in source/. There are: {labs}.")
    return course


def released_lab(course: CourseDirectory, book: Gradebook, lab: str) -> Any:
    """Return the lab's assignment in the gradebook. Refuse a lab that is not released."""
    known = {assignment.name: assignment for assignment in book.assignments}
    if lab not in known or not notebooks(folder(course, "release", lab)):
        raise ValueError(f"{lab} is not released. Run `dmlteach release {lab}` first.")
    return known[lab]


def convert(kind: Any, course: CourseDirectory, places: list[Any], names: list[Path]) -> bool:
    """Convert the notebooks of these names in each place, and return whether all went well."""

    class Converter(kind):
        def init_notebooks(self) -> None:  # nbgrader's own reads a student's id as a glob
            self.assignments = {f"{p}": [os.path.join(p, n.name) for n in names] for p in places}

    try:
        with warnings.catch_warnings(action="ignore"):  # SQLAlchemy's, about nbgrader's own code
            Converter(coursedir=course, parent=course, force=True).start()
    except NbGraderException:
        return False
    return True
