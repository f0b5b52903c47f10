"""The papers' experiments: Table 2 of the first, and Figure 3 of the second.

`run_table2` and `run_figure3` compute them; `stored_table2` and `stored_figure3` read the full runs
that come with the package. The command line is ``dmlteach reproduce``.
"""

import lazy_loader as _lazy_loader

# The names are in __init__.pyi. They load on first use, so that `dmlteach --help` is quick.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
