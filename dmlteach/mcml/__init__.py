"""Maximally collapsing metric learning: MCML, with anchors (MCMLA), and with moving ones (MCMLC).

As in the paper, the metric is called A here. The reading order:

1. ``_anchors.py`` places the anchors, and ``_pairs.py`` says which rows each looks at.
2. ``objective.py``: the criterion J, and its gradients in the metric and in the anchors.
3. ``penalty.py``: staying near the Euclidean metric, and tethering the prototypes.
4. ``problem.py``: J and the penalty, in coordinates in which the descent is easy.
5. ``descent.py``: the paper's projected gradient, and L-BFGS on a factor, which is the default.
6. ``duality.py``: the maximum-entropy dual, which certifies an answer.
7. ``convex.py``: the same problems in cvxpy.
8. ``stochastic.py``: J in random batches, which is contrastive learning.

Then ``_solve.py`` follows a solver and stops it, ``_batched.py`` prepares the rows for the
stochastic one, and ``_estimators.py`` joins it all.
"""

from dmlteach.mcml._anchors import Anchors, anchors
from dmlteach.mcml._estimators import MCML, MCMLA, MCMLC
from dmlteach.mcml._pairs import Pairs, anchor_pairs
from dmlteach.mcml.convex import convex_bound
from dmlteach.mcml.duality import anchor_dual, dual
from dmlteach.mcml.objective import anchor_criterion, criterion, softmax, squared_distances
from dmlteach.mcml.problem import optimality

__all__ = [
    "MCML",
    "MCMLA",
    "MCMLC",
    "Anchors",
    "Pairs",
    "anchor_criterion",
    "anchor_dual",
    "anchor_pairs",
    "anchors",
    "convex_bound",
    "criterion",
    "dual",
    "optimality",
    "softmax",
    "squared_distances",
]
