"""Give a submission the lab's cells again, once each, around what the student wrote."""

import textwrap
from itertools import compress
from typing import Any

from nbformat import NotebookNode
from nbgrader.preprocessors import NbGraderPreprocessor
from nbgrader.utils import is_grade, is_locked, is_solution

from dmlteach._course.submission import grade_id

_EDITED = "edited, or from another variant"


class RestoreCells(NbGraderPreprocessor):
    """Merge the released lab's cells with the student's.

    The student's cells keep their order, so the last definition before a check counts. The lab's
    cells keep theirs too, and each is placed after the answers that precede it in the lab.
    """

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        lab = {grade_id(cell): cell for cell in resources["released"].cells if grade_id(cell)}
        copies = {id: [cell for cell in nb.cells if grade_id(cell) == id] for id in lab}
        nb.metadata.dmlteach.notes += _differences(nb.cells, lab, copies)
        answers = {k: _best(copies[k], c) for k, c in lab.items() if is_solution(c) and copies[k]}
        cells, waiting = [], list(lab)

        def catch_up(id: str | None) -> None:
            while id in waiting and waiting[0] not in answers:
                cells.append(original := lab[waiting.pop(0)])
                if is_solution(original) and original.cell_type == "code":
                    original.source = "# Missing. (The stub would undo an answer given elsewhere.)"

        for cell in nb.cells:
            id, cell.metadata = grade_id(cell), NotebookNode()
            own = cell.source.strip() and (id not in lab or cell.source != lab[id].source)
            if own and id in lab and is_locked(lab[id]) and cell.cell_type == "code":
                cells.append(cell)  # it may hold an import; the lab's version then overrides it
                own = False
            catch_up(id)
            if id in answers and cell is answers[id]:
                waiting.remove(id)
                cells.append(NotebookNode(lab[id], source=cell.source))
                if "attachments" in cell and lab[id].cell_type == "markdown":
                    cells[-1].attachments = cell.attachments
            elif own:
                cells.append(cell)
        catch_up(list(lab)[-1])

        # Add a note to an untouched written answer if the student may have answered in an added
        # cell. Otherwise nbgrader would give it 0, and show it to nobody.
        blank = [cell for cell in lab.values() if is_solution(cell) and is_grade(cell)]
        given = {cell.source for cell in resources["released"].cells}
        added = [not grade_id(cell) and cell.source not in given for cell in cells]
        has_writing = any(cell.cell_type != "code" for cell in compress(cells, added))
        for n, cell in enumerate(cells):
            if cell in blank and (has_writing or any(added[max(n - 1, 0) : n + 2])):
                cell.source += "\n\n*See the cells that the student has added.*"
        nb.cells = cells
        return nb, resources


def _best(copies: list[NotebookNode], blank: NotebookNode) -> NotebookNode:
    """Return the copy for the marking box: edited and of the right type, if there is one.

    Of writing that is the last copy. Of code it is the first, since the others still run after it.
    """
    copies = copies[::-1] if blank.cell_type == "markdown" else copies
    return min(copies, key=lambda c: (c.source == blank.source, c.cell_type != blank.cell_type))


def _differences(cells: list[NotebookNode], lab: dict, copies: dict) -> list[str]:
    pairs = [(id, cell, lab[id]) for id in lab for cell in copies[id]]
    order = dict.fromkeys(id for id in map(grade_id, cells) if id in lab)
    kinds = {
        "copied": [id for id in lab if len(copies[id]) > 1],
        "missing": [id for id in lab if not copies[id]],
        "out of order": [a for a, b in zip(order, filter(copies.get, lab), strict=True) if a != b],
        "changed in type": [id for id, new, old in pairs if new.cell_type != old.cell_type],
        _EDITED: [id for id, new, old in pairs if is_locked(old) and new.source != old.source],
    }
    return [f"cells {k}: {textwrap.shorten(', '.join(ids), 70)}" for k, ids in kinds.items() if ids]
