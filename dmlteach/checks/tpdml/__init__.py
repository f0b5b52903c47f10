"""TPDML's weight problem as a problem to check, with its built-in cases and its usual mistakes."""

from dmlteach.checks.tpdml.cases import tpdml_problems as tpdml_problems
from dmlteach.checks.tpdml.mistakes import diagnose as diagnose
from dmlteach.checks.tpdml.problem import TPDMLProblem as TPDMLProblem

# `check_solver` uses three names of a built-in model: `make`, `named` and `diagnose`.
make, named = TPDMLProblem, tpdml_problems
