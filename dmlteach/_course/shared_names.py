"""Keep a student's variables from replacing the lab's tools, as ``sample = X[:3]`` would.

While one of the lab's cells runs, each such name has the lab's meaning, or Python's. In between it
has the student's. A name that the student's own functions read must keep their meaning throughout.
"""

import builtins
import contextlib
import functools
import symtable
from collections.abc import Iterator
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode
from nbgrader.utils import is_grade, is_locked, is_solution

# Run in the kernel. They call no built-in function, since the student may have replaced it.
_TO_THE_LABS = """\
_ns = get_ipython().user_ns
_students = {{name: _ns.pop(name) for name in {names} if name in _ns}}
_ns.update(_ns.get("_labs", {{}}))"""
_TO_THE_STUDENTS = """\
_ns = get_ipython().user_ns
_labs = {{name: _ns[name] for name in {names} if name in _ns}}
_ns.update(_ns.get("_students", {{}}))"""


class SharedNames:
    def __init__(self, cells: list[NotebookNode], released: list[NotebookNode]) -> None:
        # Recognise the lab's cells by their text. Both lists are needed: the experiments have no
        # id, and the checks here include hidden tests that the released ones lack.
        locked = [cell for cell in cells if is_locked(cell)]
        self.the_labs = {cell.source for cell in [*released, *locked] if not is_solution(cell)}
        tools, checks = _tables([cell for cell in locked if not is_grade(cell)]), _tables(locked)
        own = _tables([cell for cell in cells if cell.source not in self.the_labs])
        needed = (_bound(tools) | set(dir(builtins))) & _read(checks)
        read_by_functions = _read([inner for table in own for inner in table.get_children()])
        #: The names that change their meaning between the lab's cells and the student's.
        self.swapped = sorted(_bound(own) & needed - read_by_functions)
        #: Clashing names that the student's functions read. They cannot be swapped, and may cost
        #: marks. A name that the student only imports is harmless, and is left out.
        self.in_use = sorted(_bound(own, imports=False) & needed & read_by_functions)

    @contextlib.contextmanager
    def of(self, cell: NotebookNode, client: Any) -> Iterator[None]:
        """Give the names their meaning for this cell, in the client's kernel."""
        is_swapped = self.swapped and cell.cell_type == "code" and cell.source in self.the_labs
        if is_swapped:
            client.execute(_TO_THE_LABS.format(names=self.swapped), silent=True)
        yield
        if is_swapped:
            client.execute(_TO_THE_STUDENTS.format(names=self.swapped), silent=True)


def _tables(cells: list[NotebookNode]) -> list[symtable.SymbolTable]:
    return [_table(cell.source) for cell in cells if cell.cell_type == "code"]


@functools.lru_cache(256)  # most cells are the same for the whole class
def _table(source: str) -> symtable.SymbolTable:
    try:
        return symtable.symtable(TransformerManager().transform_cell(source), "cell", "exec")
    except (SyntaxError, ValueError, RecursionError):  # such a cell binds nothing
        return _table("")


def _bound(tables: list[symtable.SymbolTable], imports: bool = True) -> set[str]:
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    return {s.get_name() for s in symbols if s.is_assigned() or (imports and s.is_imported())}


def _read(tables: list[Any]) -> set[str]:
    """Return the global names that are read in these scopes, or in any within them."""
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    names = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    return names.union(*(_read(table.get_children()) for table in tables))
