"""What students do to a solved lab 3. None of it may cost a mark."""

import copy

from nbformat.v4 import new_code_cell, new_markdown_cell

WRONG = "def ranks(M):\n    return 1, 1"


def at(cells, id):
    return [cell.get("id") for cell in cells].index(id)


def take(cells, id):
    return cells.pop(at(cells, id))


def paste(cells, id, after, **changes):
    cell = copy.deepcopy(cells[at(cells, id)])
    cells.insert(at(cells, after) + 1, cell)
    cell.update(id=f"{id}-copy", **changes)
    return cell


def retype(cell, kind):
    cell.cell_type = kind
    cell.pop("outputs", None), cell.pop("execution_count", None)
    if kind == "code":
        cell.update(outputs=[], execution_count=None)


def copies_an_answer(cells):
    paste(cells, "rank", "rank")


def corrects_a_copy(cells):
    paste(cells, "rank", "rank")
    cells[at(cells, "rank")].source = WRONG


def plays_with_a_copy_after_the_check(cells):
    paste(cells, "rank", "rank-check", source=WRONG)


def keeps_an_old_attempt_as_text(cells):
    paste(cells, "rank", "rank")
    cells[at(cells, "rank")].source = WRONG
    retype(cells[at(cells, "rank")], "raw")


def copies_a_check_and_a_written_answer(cells):
    paste(cells, "bound-check", "title")
    paste(cells, "projection-written", "recap")


def splits_an_answer(cells):
    helper = "def eigenvalues(M):\n    return np.linalg.eigvalsh(M)"
    cell = cells[at(cells, "rank")]
    paste(cells, "rank", "rank", source=helper)
    cell.source = cell.source.replace("np.linalg.eigvalsh", "eigenvalues")


def deletes_the_tools(cells):
    for id in ("settings", "tools-run", "descent-tool"):
        take(cells, id)


def deletes_the_checks(cells):
    cells[:] = [cell for cell in cells if not cell.id.endswith("-check")]


def answers_in_new_cells(cells):
    for id, new in [("rank", new_code_cell), ("projection-written", new_markdown_cell)]:
        cells[at(cells, id)] = new(cells[at(cells, id)].source)


def writes_below_the_written_answer(cells):
    cell = cells[at(cells, "projection-written")]
    cells.insert(at(cells, "projection-written") + 1, new_markdown_cell(cell.source))
    cell.source = "YOUR ANSWER HERE"


def moves_a_check_above_its_answer(cells):
    cells.insert(at(cells, "rank"), take(cells, "rank-check"))


def reverses_the_notebook(cells):
    cells.reverse()


def changes_types(cells):
    for id, kind in [("rank", "markdown"), ("bound-check", "raw"), ("projection-written", "code")]:
        retype(cells[at(cells, id)], kind)


def imports_in_the_settings(cells):
    cells[at(cells, "settings")].source += "\nfrom numpy.linalg import eigvalsh\nSEED = -1"
    cells[at(cells, "rank")].source = cells[at(cells, "rank")].source.replace("np.linalg.", "")


def loses_the_metadata(cells):
    for cell in cells:
        cell.metadata = {}


def loses_the_ids_too(cells):
    for n, cell in enumerate(cells):
        cell.update(metadata={}, id=f"cell-{n}")


def repeats_an_id_and_spoils_the_metadata(cells):
    paste(cells, "rank", "rank").id = "rank"
    cells[at(cells, "bound")].metadata.nbgrader = {"grade_id": "bound", "schema_version": 99}
    cells[at(cells, "bound")].metadata.tags = ["skip-execution"]


# With what the lecturer is told.
MISHAPS = {
    copies_an_answer: "cells copied: rank",
    corrects_a_copy: "cells copied: rank",
    plays_with_a_copy_after_the_check: "cells copied: rank",
    keeps_an_old_attempt_as_text: "changed in type: rank",
    copies_a_check_and_a_written_answer: "cells copied: projection-written, bound-check",
    splits_an_answer: "cells copied: rank",
    deletes_the_tools: "cells missing: settings, tools-run, descent-tool",
    deletes_the_checks: "cells missing: criterion-check",
    answers_in_new_cells: "cells missing: projection-written, rank",
    writes_below_the_written_answer: "",
    moves_a_check_above_its_answer: "out of order",
    reverses_the_notebook: "out of order",
    changes_types: "changed in type: projection-written, rank, bound-check",
    imports_in_the_settings: "another variant: settings",
    loses_the_metadata: "",
    loses_the_ids_too: "cells missing: criterion",
    repeats_an_id_and_spoils_the_metadata: "cells copied: rank",
}
