"""Two-phase distance metric learning (Nguyen, Morell and De Baets, ESANN 2017).

Phase 1 takes the rotation A from the eigenvectors of the triplets' scatter Σ. Phase 2 finds a
weight for each rotated axis from a quadratic programme. The metric is M = A diag(w) Aᵀ.

As in the paper, A is the rotation here. The reading order:

1. ``neighbors.py`` and ``constraints.py``, in the package above: the neighbours, and the triplets.
2. ``phase1.py``: Σ, the rotation, and the matrix Z.
3. ``phase2.py``: the programme, its dual, and the gap that certifies an answer.
4. ``dual_cd.py``: coordinate descent on the dual, which is ``solver="dual_cd"``.
5. ``interior_point.py`` and ``working_set.py``: the default solver. The second picks the few
   triplets whose α is uncertain, and the first solves for those.

Then ``_with_cvxpy.py`` hands the programme to cvxpy, ``_solve.py`` chooses a solver and stops it,
and ``_estimators.py`` joins the phases.
"""

from dmlteach.constraints import triplets
from dmlteach.tpdml._estimators import TPDML, TPDMLCV
from dmlteach.tpdml._solve import Solution, solve
from dmlteach.tpdml.phase1 import rotation, triplet_matrix, triplet_scatter
from dmlteach.tpdml.phase2 import dual, duality_gap, primal

__all__ = [
    "TPDML",
    "TPDMLCV",
    "Solution",
    "dual",
    "duality_gap",
    "primal",
    "rotation",
    "solve",
    "triplet_matrix",
    "triplet_scatter",
    "triplets",
]
