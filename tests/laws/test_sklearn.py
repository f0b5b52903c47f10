import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from tests.support.estimators import every_estimator, make


@every_estimator
@pytest.mark.filterwarnings("ignore::UserWarning")  # the checks' data are tiny and random
@pytest.mark.slow
def test_estimator_checks(name):
    few = {"Cs": (0.1, 10), "cv": 2} if name == "TPDMLCV" else {}
    results = check_estimator(make(name, **few), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@every_estimator
def test_clone_repr_pickle_and_pandas_output(name, scaled):
    X, y = scaled("iris")
    table = pd.DataFrame(X, columns=list("abcd"), index=range(100, 250))
    model = clone(make(name)).set_output(transform="pandas").fit(table, y)
    assert repr(model) == f"{name}()"
    output = pickle.loads(pickle.dumps(model)).transform(table)
    assert list(output.columns) == [f"{name.lower()}{k}" for k in range(len(model.components_))]
    assert output.index.equals(table.index)
    np.testing.assert_allclose(output, X @ model.components_.T, atol=1e-12)


@every_estimator
@pytest.mark.slow
def test_pipeline_in_a_grid_search_beats_the_euclidean_distance(name):
    # One feature tells the classes apart, and five that are as wide only mislead.
    rng = np.random.default_rng(0)
    y = np.arange(120) % 4
    X = np.column_stack([y + rng.normal(0, 0.1, len(y)), rng.random((len(y), 5))])
    pipeline = Pipeline(
        [("scale", MinMaxScaler()), ("learn", make(name)), ("vote", KNeighborsClassifier())]
    )
    grid = [{"learn__random_state": [0, 1]}, {"learn": ["passthrough"]}]
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    *learned, euclidean = search.cv_results_["mean_test_score"]
    assert euclidean < 0.7 and min(learned) > 0.85
