"""The protocol of the first paper's Table 2. A task is one method on one fold of one data set."""

import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler

import dmlteach
from dmlteach._support.validation import Floats, Indices
from dmlteach.experiments import _paper
from dmlteach.experiments._clock import cpu_seconds
from dmlteach.experiments._inputs import Dataset, choose, load_present
from dmlteach.experiments._runner import Task, run_tasks
from dmlteach.experiments._store import Record
from dmlteach.experiments._table2_plans import (
    QUICK_FEATURES,
    QUICK_FOLDS,
    QUICK_ROWS,
    SMALL_SETS,
    plan,
)
from dmlteach.experiments._table2_results import Table2
from dmlteach.metric import MetricLearner
from dmlteach.neighbors import knn_predict

# The paper's Euclidean figures for these two are those of their standard splits.
_N_TRAINING_ROWS = {"isolet": 6238, "usps": 7291}


def run_table2(
    datasets: Iterable[str] | None = None,
    methods: Iterable[str] | None = None,
    *,
    quick: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    verbose: bool = False,
) -> Table2:
    """Measure 5-NN accuracy under each metric, by stratified 10-fold cross-validation.

    The scaling and each method's hyper-parameter are fitted inside the training folds.

    Parameters
    ----------
    datasets, methods : lists of names, optional
        Rows and columns of `paper_table2`; by default all. A set that is not on this machine is
        skipped with a note.
    quick : bool
        Cut the work to under a minute. The report says what was cut.
    jobs : int
        The number of worker processes, or -1 for one a core. Each task uses one thread.
    scheduler : str, optional
        The address of a Dask scheduler that is to run the tasks instead.
    cache : path, optional
        A folder in which to save each finished task, and from which to resume.
    fresh : bool
        Run even the tasks that ``cache`` holds.
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> table = run_table2(["wine"], ["Euclidean"])
    >>> len(table.tasks), table.accuracy().shape
    (10, (1, 1))
    """
    methods = choose("method", methods, _paper.METHODS)
    names = choose("data set", datasets, _paper.DATASETS)
    notes = []
    if quick:
        notes.append(
            f"--quick used {QUICK_FOLDS} folds in place of 10, and at most {QUICK_ROWS} rows and "
            f"{QUICK_FEATURES} features of a set. Less training data lowers the accuracies: "
            "--stored shows the full run."
        )
    if quick and datasets is None:
        names = list(SMALL_SETS)
        notes.append("--quick also left out the six large sets.")
    present, absences = load_present(names)
    tasks = [task for dataset in present for task in _tasks(dataset, methods, quick)]
    rows = run_tasks(
        tasks, jobs=jobs, scheduler=scheduler, cache=cache, fresh=fresh, verbose=verbose
    )
    rows = [row | {"cut": plan(row["method"], row["dataset"], quick).cut} for row in rows]
    arguments = [] if datasets is None else ["--datasets", *names]
    if tuple(methods) != _paper.METHODS:
        arguments += ["--methods", *methods]
    if quick:
        arguments.append("--quick")
    return Table2._from_run(rows, arguments, notes + absences)


def _tasks(dataset: Dataset, methods: list[str], quick: bool) -> Iterator[Task]:
    if quick:
        name, X, y = dataset.take(_sample(dataset.y, QUICK_ROWS))
        dataset = Dataset(name, X[:, :: math.ceil(X.shape[1] / QUICK_FEATURES)], y)
    digest = dataset.digest()
    for fold, (train, test) in enumerate(_splits(dataset, quick)):
        for method in methods:
            settings = {
                "experiment": "table2",
                "dataset": dataset.name,
                "digest": digest,
                "method": method,
                "fold": fold,
                "quick": quick,
                **plan(method, dataset.name, quick)._asdict(),
            }
            del settings["cut"]  # a key must outlive the wording of the report
            yield Task(_run_fold, settings, (dataset.X, dataset.y, train, test))


def _splits(dataset: Dataset, quick: bool) -> Iterable[tuple[Indices, Indices]]:
    if dataset.name in _N_TRAINING_ROWS and not quick:
        train, test = np.split(np.arange(len(dataset.y)), [_N_TRAINING_ROWS[dataset.name]])
        return [(train, test)]
    return _folds(QUICK_FOLDS if quick else 10).split(dataset.X, dataset.y)


def _folds(n_folds: int) -> StratifiedKFold:
    # Shuffled, because several files are sorted by their features.
    return StratifiedKFold(n_folds, shuffle=True, random_state=0)


def _sample(y: NDArray[Any], n_rows: int | None) -> Indices:
    """Return at most ``n_rows`` row numbers, in order, with the classes in proportion."""
    if n_rows is None or n_rows >= len(y):
        return np.arange(len(y))
    shuffled = np.random.default_rng(0).permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    return np.sort(by_class[np.arange(n_rows) * len(y) // n_rows])


def _run_fold(
    settings: Record, X: Floats, y: NDArray[Any], train: Indices, test: Indices
) -> Record:
    """Scale, tune and fit on the training rows, and only then look at the test rows."""
    scaler = MinMaxScaler().fit(X[train])
    X_train, y_train = scaler.transform(X[train]), y[train]
    learner, outcome = None, {"converged": True, "fit_seconds": 0.0, "seconds": 0.0}
    if settings["method"] != "Euclidean":
        learner, outcome = _train(settings, X_train, y_train)
    accuracy = _accuracy(learner, X_train, y_train, scaler.transform(X[test]), y[test])
    return outcome | {"accuracy": accuracy}


def _train(settings: Record, X: Floats, y: NDArray[Any]) -> tuple[MetricLearner, Record]:
    learner = _learner(settings)  # before the clock starts, since it may import a module
    started = cpu_seconds()
    value = _tune(settings, X, y)
    tuned = cpu_seconds()
    learner.set_params(**{settings["parameter"]: value}).fit(X, y)
    ended = cpu_seconds()
    return learner, {
        "value": value,
        "converged": bool(learner.converged_),
        "fit_seconds": round(ended - tuned, 4),
        "seconds": round(ended - started, 4),
    }


def _learner(settings: Record) -> Any:
    if settings["method"] == "TPDML":
        return dmlteach.TPDML(**settings["options"])
    return getattr(dmlteach.baselines, settings["method"].replace("-e", "E"))(**settings["options"])


def _tune(settings: Record, X: Floats, y: NDArray[Any]) -> float:
    """Return the grid's value of the best mean 5-NN accuracy; a tie goes to the earlier value."""
    grid, folds = settings["grid"], _folds(5)
    if len(grid) == 1:
        return grid[0]
    if settings["method"] == "TPDML":
        return float(dmlteach.TPDMLCV(Cs=grid, cv=folds, **settings["options"]).fit(X, y).C_)
    rows = _sample(y, settings["n_tuning_rows"])
    X, y = X[rows], y[rows]
    scores = np.zeros(len(grid))
    for train, held_out in list(folds.split(X, y))[: settings["n_tuning_folds"]]:
        for number, value in enumerate(grid):
            learner = _learner(settings).set_params(**{settings["parameter"]: value})
            learner.fit(X[train], y[train])
            scores[number] += _accuracy(learner, X[train], y[train], X[held_out], y[held_out])
    return grid[int(np.argmax(scores.round(9)))]


def _accuracy(
    learner: MetricLearner | None,
    X: Floats,
    y: NDArray[Any],
    X_test: Floats,
    y_test: NDArray[Any],
) -> float:
    if learner is not None:
        X, X_test = learner.transform(X), learner.transform(X_test)
    return 100 * float(np.mean(knn_predict(X, y, X_test, n_neighbors=5) == y_test))
