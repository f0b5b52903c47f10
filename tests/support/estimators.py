"""The nine estimators, for the tests that all of them must pass."""

import pytest

import dmlteach

NAMES = ["TPDML", "TPDMLCV", "MCML", "MCMLA", "MCMLC", "LMNN", "ITML", "DMLEig", "SCML"]

every_estimator = pytest.mark.parametrize("name", NAMES)


def make(name, **parameters):
    home = dmlteach if name in dmlteach.__all__ else dmlteach.baselines
    return getattr(home, name)(**parameters)
