"""Distance metric learning, small enough to read: TPDML and the MCML family."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from dmlteach import (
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
    from dmlteach.mcml import MCML, MCMLA, MCMLC
    from dmlteach.tpdml import TPDML, TPDMLCV

__version__ = "0.3.0"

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

_HOMES = {"TPDML": "tpdml", "TPDMLCV": "tpdml", "MCML": "mcml", "MCMLA": "mcml", "MCMLC": "mcml"}


def __getattr__(name: str) -> object:
    """Load each part on first use, so that nobody waits for a part they do not need."""
    if name in _HOMES:
        return getattr(_import_module(f"dmlteach.{_HOMES[name]}"), name)
    if name in __all__:
        return _import_module(f"dmlteach.{name}")
    raise AttributeError(f"module 'dmlteach' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
