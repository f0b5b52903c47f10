from . import models
from ._check import check_mcml_solver, check_solver, check_tpdml_solver
from ._gradient import check_gradient
from ._program import program
from ._race import Race, race
from ._report import Report, Result
from .mcml import MCMLProblem, mcml_problems
from .tpdml import TPDMLProblem, tpdml_problems

__all__ = [
    "MCMLProblem",
    "Race",
    "Report",
    "Result",
    "TPDMLProblem",
    "check_gradient",
    "check_mcml_solver",
    "check_solver",
    "check_tpdml_solver",
    "mcml_problems",
    "models",
    "program",
    "race",
    "tpdml_problems",
]
