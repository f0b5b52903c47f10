"""MCML's criterion as a problem to check, with its built-in cases and its usual mistakes."""

from dmlteach.checks.mcml.cases import mcml_problems as mcml_problems
from dmlteach.checks.mcml.mistakes import diagnose as diagnose
from dmlteach.checks.mcml.problem import MCMLProblem as MCMLProblem

# `check_solver` uses three names of a built-in model: `make`, `named` and `diagnose`.
make, named = MCMLProblem, mcml_problems
