from . import (
    baselines,
    checks,
    datasets,
    experiments,
    explore,
    mcml,
    metric,
    neighbors,
    plots,
    tpdml,
)
from .mcml import MCML, MCMLA, MCMLC
from .tpdml import TPDML, TPDMLCV

__version__: str

__all__ = [
    "MCML",
    "MCMLA",
    "MCMLC",
    "TPDML",
    "TPDMLCV",
    "baselines",
    "checks",
    "datasets",
    "experiments",
    "explore",
    "mcml",
    "metric",
    "neighbors",
    "plots",
    "tpdml",
]
