from ._figure3_protocol import run_figure3
from ._figure3_results import Figure3, stored_figure3
from ._paper import paper_table2, paper_training_seconds
from ._table2_protocol import run_table2
from ._table2_results import Table2, stored_table2

__all__ = [
    "Figure3",
    "Table2",
    "paper_table2",
    "paper_training_seconds",
    "run_figure3",
    "run_table2",
    "stored_figure3",
    "stored_table2",
]
