"""``logdet_penalty="auto"`` against a grid search over the same values."""

import warnings
from collections.abc import Iterator

from harness import Row, faster, in_turns, scaled
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from dmlteach import MCML, MCMLC
from dmlteach.mcml._solve import PENALTIES


def rows() -> Iterator[Row]:
    for learner, name in [(MCML, "ionosphere"), (MCMLC, "wine")]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # at λ = 0
            row = against_grid_search(learner, name)
        yield row


def against_grid_search(learner, name: str) -> Row:
    X, y = scaled(name)
    grid = {f"{learner.__name__.lower()}__logdet_penalty": PENALTIES}
    search = GridSearchCV(make_pipeline(learner(), KNeighborsClassifier(5)), grid, cv=4)
    model = learner(logdet_penalty="auto")
    (ours, _), (theirs, _) = in_turns(lambda: model.fit(X, y), lambda: search.fit(X, y), rounds=2)
    return faster(
        f"`{model}` on {name}", "`GridSearchCV`, same values and four folds", ours, theirs, 2
    )
