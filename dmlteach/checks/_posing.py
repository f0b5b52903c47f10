"""From labelled rows to the inputs of each of `models`, as its learner would choose them."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dmlteach import baselines, mcml
from dmlteach._support.validation import as_rows, encode_labels
from dmlteach.checks.mcml.cases import draw as draw_rows
from dmlteach.checks.tpdml.cases import draw as draw_triplets
from dmlteach.checks.tpdml.cases import triplet_matrix

# Each model's learner, and the values from which a generated problem draws its parameters.
LEARNERS: dict[str, tuple[Any, dict[str, list[Any]]]] = {
    "mcmla": (mcml.MCMLA, {"alpha": [0.3, 0.6]}),
    "mcmlc": (partial(mcml.MCMLC, logdet_penalty=0.1), {"alpha": [0.3, 0.6], "beta": [0.5, 1]}),
    "lmnn": (baselines.LMNN, {"n_neighbors": [1, 2], "mu": [0.2, 0.5, 0.8], "ridge": [0, 0.1]}),
    "itml": (baselines.ITML, {"n_pairs": [4, 12], "gamma": [0.1, 1, 5]}),
    "dml_eig": (baselines.DMLEig, {"n_neighbors": [1, 2], "ridge": [0.01, 1]}),
    "scml": (baselines.SCML, {"n_neighbors": [1, 2], "n_basis": [4, 8], "beta": [1e-3, 0.01]}),
}
# An input NAME is the learner's NAME_ or NAME_pairs_, or else its parameter NAME, or one of these.
_OTHERWISE = {"targets": "target_pairs_", "s": "euclidean_scale_"}


def attributes(model: Callable[..., Any]) -> dict[str, Any]:
    """Return a model's ``from_data`` and ``problems``."""
    if model.__name__ == "tpdml":
        return {"from_data": _for_tpdml, "problems": draw_triplets}
    if model.__name__ == "mcml":
        return {"from_data": _rows, "problems": draw_rows}
    learner, choices = LEARNERS[model.__name__]
    from_data = partial(_as_posed_by, learner, [*inspect.signature(model).parameters])

    def problems(rng: Any, size: int) -> dict[str, Any]:
        parameters = {name: values[rng.choice(len(values))] for name, values in choices.items()}
        return from_data(**draw_rows(rng, size), **parameters)

    return {"from_data": from_data, "problems": problems}


def _rows(X: ArrayLike, y: ArrayLike) -> dict[str, Any]:
    return {"X": (X := as_rows("X", X)), "y": encode_labels(y, len(X))[1]}


def _for_tpdml(X: ArrayLike, y: ArrayLike, C: float = 1.0, n_neighbors: int = 5) -> dict[str, Any]:
    return {"Z": triplet_matrix(as_rows("X", X), y, n_neighbors), "C": C}


def _as_posed_by(make: Any, names: list[str], X: ArrayLike, y: ArrayLike, **parameters: Any) -> Any:
    """Return the model's inputs ``names``, as a learner sets them up in a fit of one iteration."""
    with warnings.catch_warnings(action="ignore"):  # one iteration does not converge
        learner = make(**parameters | {"max_iter": 1}).fit(X, y)
    known = _rows(X, y)
    if "Y" in names:
        anchors = mcml.anchors(**known, alpha=learner.alpha, random_state=learner.random_state)
        pairs, rows = mcml.anchor_pairs(anchors, **known, beta=learner.beta), range(len(known["X"]))
        known["Y"] = anchors.Y
        for kind, looks in {"same": pairs.same, "other": pairs.other}.items():
            known[kind] = np.array([np.isin(rows, looks(i)) for i in range(len(anchors.Y))])
    for name in set(names) - set(known):
        places = (f"{name}_", f"{name}_pairs_", _OTHERWISE.get(name, name))
        known[name] = next(getattr(learner, place) for place in places if hasattr(learner, place))
    return {name: known[name] for name in names}
