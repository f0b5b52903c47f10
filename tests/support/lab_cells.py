"""The labs' cells, and how to run them in this process, without a kernel."""

import functools
import re
from pathlib import Path

import matplotlib as mpl
import nbformat

from tests.support import ROOT

LABS = ROOT / "notebooks" / "labs"
SOURCES = {int(re.match(r"lab(\d+)_", p.name)[1]): p for p in sorted(LABS.glob("source/*.ipynb"))}
SOLUTION = re.compile(r" *### BEGIN SOLUTION\n(.*?) *### END SOLUTION", re.DOTALL)
HIDDEN = re.compile(r"### BEGIN HIDDEN TESTS\n(.*?)### END HIDDEN TESTS", re.DOTALL)


def read(path):
    return nbformat.read(path, as_version=4)


@functools.cache
def cells(lab):
    return {cell.id: cell for cell in read(SOURCES[lab]).cells}


def role(cell):
    flags = cell.metadata.get("nbgrader")
    if flags is None:
        return "experiment"
    if flags.solution:
        return "written" if flags.grade else "code"
    return "check" if flags.grade else "given"


def points(lab, wanted):
    return {id: c.metadata.nbgrader.points for id, c in cells(lab).items() if role(c) == wanted}


def other_solutions(lab):
    """Return the code of each right solution that is written in another way, by its name."""
    paths = sorted(Path(__file__).with_name("lab_solutions").glob(f"lab{lab}_*.py"))
    return {path.stem.partition("_")[2]: path.read_text("utf-8") for path in paths}


def execute(lab, id, names):
    exec(compile(cells(lab)[id].source, id, "exec"), names)


def solved(lab, **settings):
    """Return the names that a solved lab defines before any check or experiment is run."""
    names = {"__name__": "__main__"}
    with mpl.rc_context():
        for id, cell in cells(lab).items():
            if cell.cell_type == "code" and role(cell) in ("given", "code"):
                execute(lab, id, names)
            if id == "settings":
                names.update(settings)
    return names
