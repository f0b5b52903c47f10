"""Run a submission to its end, past endless loops and kernels that die."""

import re
from typing import Any

from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import Execute
from nbgrader.utils import has_failed, is_grade, is_locked, is_solution

from dmlteach._course.shared_names import SharedNames
from dmlteach._course.submission import grade_id

# A student's exit() must not end the kernel, nor their `%pip install` change everyone's packages.
_FIRST_LINE = "from sys import exit, exit as quit; import os; os.environ['PIP_NO_INDEX'] = '1'"
_DIED = "the kernel died, or had to be ended"


class ExecuteToTheEnd(Execute):
    def preprocess(self, nb: NotebookNode, resources: Any = None, km: Any = None) -> Any:
        self.extra_arguments.append(f"--IPKernelApp.exec_lines={_FIRST_LINE}")
        self.left_out: set[int] = set()
        self.names = SharedNames(nb.cells, resources["released"].cells)
        while True:
            try:
                super().preprocess(nb, resources, km)
                break
            except (DeadKernelError, TimeoutError):  # the second, if an interrupt did not stop it
                if self.running in self.left_out:
                    raise
                error = v4.new_output("error", ename="Stopped", evalue=_DIED, traceback=[_DIED])
                nb.cells[self.running].outputs = [error]
                self.left_out.add(self.running)
                self.give_up(self.running, _DIED)
        record = nb.metadata.dmlteach
        given = [cell for cell in nb.cells if is_locked(cell) and not is_grade(cell)]
        record.notes += [f"the lab's own cell {grade_id(c)} failed" for c in given if has_failed(c)]
        if self.names.in_use and any(
            has_failed(c) for c in nb.cells if c.cell_type == "code" and is_grade(c)
        ):
            names = ", ".join(self.names.in_use)
            record.notes.append(f"the answers use {names} in another sense than the lab's checks")
        record.fingerprint = resources["fingerprint"]
        for note in record.notes:
            self.log.warning("%s: %s", resources["nbgrader"]["student"], note)
        return nb, resources

    def preprocess_cell(self, cell: NotebookNode, resources: Any, index: int) -> Any:
        self.running = index
        if index not in self.left_out:
            with self.names.of(cell, self.kc):
                super().preprocess_cell(cell, resources, index)
            for output in cell.get("outputs", []):
                if output.output_type == "stream":
                    output.name = "stdout"  # nbgrader takes a mere warning for a failed check
                elif output.get("ename") == "CellTimeoutError":
                    self.give_up(index, f"no end after {self.timeout} s")
        return cell, resources

    def give_up(self, index: int, why: str) -> None:
        """Leave out the later cells that call the same answer, unless a mark may depend on them."""
        cells, notes = self.nb.cells, self.nb.metadata.dmlteach.notes
        notes.append(f"{why} in {grade_id(cells[index]) or 'a cell without marks'}")
        if is_grade(cells[index]):
            self.left_out.add(index)
        code = {n: cell for n, cell in enumerate(cells) if cell.cell_type == "code"}
        answer = "".join([c.source for n, c in code.items() if n <= index and is_solution(c)][-1:])
        needed = " ".join(c.source for n, c in code.items() if n > index and grade_id(c))
        for n, cell in code.items():
            spare = n > index and not grade_id(cell) and not _uses(needed, cell.source)
            if spare and _uses(cell.source, answer):
                cell.outputs = [v4.new_output("stream", text=f"Not run, since above: {why}.")]
                self.left_out.add(n)


def _uses(code: str, definitions: str) -> bool:
    """Return whether ``code`` names a function that is defined in ``definitions``."""
    return bool({*re.findall(r"(?m)^def (\w+)", definitions)} & {*re.findall(r"\w+", code)})
