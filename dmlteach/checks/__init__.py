"""Judge your own solver against cvxpy, or your own gradient against finite differences.

Each check returns a `Report`: whether it passed, the smallest input that fails, and the name of the
mistake when the evidence points to one. The solver may be in any language (`program`), and the
problem any convex one that cvxpy can state (`check_solver`).
"""

import lazy_loader as _lazy_loader

# The names are in __init__.pyi. They load on first use, so that `dmlteach --help` is quick.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
