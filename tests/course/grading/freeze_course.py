"""Write course-RELEASE.zip. Run it once for each release, on a checkout of that release:

    PYTHONPATH=/path/to/release python tests/course/grading/freeze_course.py 0.2.0

It is a variant of lab 3, graded: ada is marked by hand too, bo has copied a cell, and cy has left
the code undone. Its grades.csv is what later releases must arrive at.
"""

import copy
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[3]))
from tests.support.courses import command, filled_in, hand_in, mark_by_hand, notebook_in
from tests.support.lab_cells import read, role

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        course = Path(name)
        command(course, "dmlteach", "course", ".")
        for unused in course.glob("source/lab[!3]"):
            shutil.rmtree(unused)
        command(course, "dmlteach", "release", "lab3", "--seed", "7")
        source = read(notebook_in(course, "source", "lab3")).cells
        unanswered = {c.id: "" for c in source if role(c) == "experiment"}
        answers = unanswered | {c.id: c.source for c in source if role(c) in ("code", "written")}
        for student in ("ada", "bo", "cy"):
            notebook = filled_in(course, "lab3", unanswered if student == "cy" else answers)
            if student == "bo":
                n = [cell.id for cell in notebook.cells].index("rank")
                notebook.cells.insert(n, copy.deepcopy(notebook.cells[n]))
                notebook.cells[n].id = "pasted"
            hand_in(course, student, "lab3", notebook)
        command(course, "dmlteach", "grade", "lab3")
        mark_by_hand(course, "ada", "lab3", {"projection-written": 3, "experiment-written": 2})
        command(course, "dmlteach", "grade", "lab3")
        # `dmlteach course` writes these again, and they are most of the folder's size.
        for handed_out in ("lessons", "docs", "data", "module"):
            shutil.rmtree(course / handed_out)
        shutil.make_archive(str(Path(__file__).with_name(f"course-{sys.argv[1]}")), "zip", course)
