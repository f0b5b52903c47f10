"""The four methods that TPDML's paper compares itself with: LMNN, ITML, DML-eig and SCML.

Read ``_pairs.py`` first, for the sums over pairs, and ``_base.py``, for `fit`. Then each method has
a file: ``_itml.py`` is the simplest; ``_dml_eig.py``; ``_lmnn.py``, with its search in
``_impostors.py``; and ``_scml.py``, with its basis in ``_fisher.py``. Lesson 9 derives them.

All four learn from class labels, and ITML and DML-eig also from given pairs. ``n_components``
shortens the map after the problem is solved, to the directions in which the mapped rows spread
most. The figures below describe the whole answer.

Each solves a convex problem, and keeps the pairs, bounds or basis that it chose as fitted
attributes, so that the problem can be rebuilt in cvxpy. Each also reports:

``objective_``
    The value of the problem in its docstring, at the metric returned.
``lower_bound_``
    A proven lower bound on the optimum. DML-eig maximises, so it also has ``upper_bound_``.
``dual_gap_``
    The distance from ``objective_`` to the bound beyond it, as a share of the larger of the
    two. (ITML's leaves out the objective's constant part, and LMNN's divides by at least 1.)
    It is infinite where some rows lie so far out that rounding leaves nothing proven.
``n_iter_``, ``converged_``
    The iterations taken, and whether the gap reached ``tol``. If it did not, ``fit`` warns.
``history_``
    The arrays ``"objective"``, ``"gap"`` and ``"seconds"``, with an entry for each iteration.
"""

from dmlteach.baselines._dml_eig import DMLEig
from dmlteach.baselines._itml import ITML
from dmlteach.baselines._lmnn import LMNN
from dmlteach.baselines._scml import SCML

__all__ = ["ITML", "LMNN", "SCML", "DMLEig"]
