"""The protocol of the second paper's Figure 3. A task is one run of one setting on one data set."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import dmlteach
from dmlteach._support.threads import own_threads
from dmlteach._support.validation import Floats
from dmlteach.experiments._clock import cpu_seconds
from dmlteach.experiments._figure3_results import FACES, Figure3
from dmlteach.experiments._inputs import Dataset, choose, load_present
from dmlteach.experiments._runner import Task, run_tasks
from dmlteach.experiments._store import Record
from dmlteach.neighbors import knn_predict, leave_one_out_error

DATASETS = ("iris", "wine", "balance", "ionosphere", "mfeat-kar", *FACES)

_N_RUNS = 5
_N_PRINCIPAL_COMPONENTS = {"mfeat-kar": 20} | dict.fromkeys(FACES, 30)
_MCMLA_ALPHAS = (1 / 8, 1 / 4, 1 / 2)
_MCMLC_ALPHAS, _FACE_ALPHAS = (0.05, 0.1, 0.2), (0.2, 0.3, 0.4)
_BETAS = (0.1, 0.2, 0.3, 0.4, 0.5)

_Split = tuple[Floats, NDArray[Any], Floats, NDArray[Any]]


def run_figure3(
    datasets: Iterable[str] | None = None,
    *,
    quick: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    verbose: bool = False,
) -> Figure3:
    """Measure the 1-NN error of MCML, MCMLA and MCMLC over the paper's grids of α and β.

    Each of five runs seeds k-means afresh and fits twice: on all rows, for the paper's
    leave-one-out error, and on four fifths of them, for the error on the fifth held out.

    ``datasets`` are among iris, wine, balance, ionosphere, mfeat-kar, olivetti-faces and ar-faces;
    by default all that are on this machine. The other arguments are those of `run_table2`.
    """
    names = choose("data set", datasets, DATASETS)
    notes = []
    if quick:
        notes.append(
            "--quick made one run of the five, with beta = 0.1, 0.3 and 0.5 only. That is too "
            "little for the verdicts to be trusted: --stored shows those of the full run."
        )
    if quick and datasets is None:
        names = names[:4]
        notes.append("--quick also left out mfeat-kar and the faces.")
    present, absences = load_present(names)
    if any(dataset.name == "olivetti-faces" for dataset in present):
        notes.append("olivetti-faces is not in the paper: it stands in for the AR faces.")
    tasks = [task for dataset in present for task in _tasks(dataset, quick)]
    rows = run_tasks(
        tasks, jobs=jobs, scheduler=scheduler, cache=cache, fresh=fresh, verbose=verbose
    )
    arguments = [] if datasets is None else ["--datasets", *names]
    if quick:
        arguments.append("--quick")
    return Figure3._from_run(rows, arguments, notes + absences)


def _tasks(dataset: Dataset, quick: bool) -> Iterator[Task]:
    if dataset.name == "mfeat-kar":  # the paper does not say which 100 of a class it took
        dataset = dataset.first_of_each_class(100)
    name, X, y = dataset
    about = {"experiment": "figure3", "dataset": name, "digest": dataset.digest()}
    all_rows, _ = _prepare(name, X, X)
    folds = list(StratifiedKFold(_N_RUNS, shuffle=True, random_state=0).split(X, y))
    for run, (train, test) in enumerate(folds[:1] if quick else folds):
        X_train, X_test = _prepare(name, X[train], X[test])
        data = (all_rows, y, (X_train, y[train], X_test, y[test]))
        for method, alpha, beta in _grid(name, quick):
            settings = {"method": method, "alpha": alpha, "beta": beta, "run": run}
            yield Task(_run_setting, about | settings, data)


def _grid(name: str, quick: bool) -> Iterator[tuple[str, float, float]]:
    """Yield each method with its α and β, whose product is the paper's count of its pairs."""
    yield "Euclidean", 0.0, 0.0
    yield "MCML", 1.0, 1.0
    for alpha in _MCMLA_ALPHAS:
        yield "MCMLA", alpha, 1.0
    for alpha in _FACE_ALPHAS if name in FACES else _MCMLC_ALPHAS:
        for beta in _BETAS[::2] if quick else _BETAS:
            yield "MCMLC", alpha, beta


@own_threads()  # the last digits of PCA, which MCMLC's path magnifies, depend on BLAS's threads
def _prepare(name: str, X_train: Floats, X_test: Floats) -> tuple[Floats, Floats]:
    """Reduce and scale both sets of rows by what the first alone shows."""
    n_components = _N_PRINCIPAL_COMPONENTS.get(name)
    reduction = PCA(n_components, svd_solver="full") if n_components else "passthrough"
    steps = make_pipeline(reduction, MinMaxScaler())
    return steps.fit_transform(X_train), steps.transform(X_test)


def _run_setting(settings: Record, X: Floats, y: NDArray[Any], split: _Split) -> Record:
    X_train, y_train, X_test, y_test = split
    outcome: Record = {"share": 0.0, "converged": True, "seconds": 0.0}
    if settings["method"] != "Euclidean":
        on_all, on_part = _learner(settings), _learner(settings)
        started = cpu_seconds()
        on_all.fit(X, y)
        outcome["seconds"] = round(cpu_seconds() - started, 4)
        on_part.fit(X_train, y_train)
        outcome["converged"] = bool(on_all.converged_ and on_part.converged_)
        outcome["share"] = _n_pairs(on_all, len(X)) / len(X) ** 2
        X = on_all.transform(X)
        X_train, X_test = on_part.transform(X_train), on_part.transform(X_test)
    mistakes = knn_predict(X_train, y_train, X_test, n_neighbors=1) != y_test
    return outcome | {
        "n_rows": len(X),
        "leave_one_out": 100 * leave_one_out_error(X, y),
        "held_out": 100 * float(np.mean(mistakes)),
    }


def _learner(settings: Record) -> Any:
    names = {"MCML": (), "MCMLA": ("alpha",), "MCMLC": ("alpha", "beta")}[settings["method"]]
    shares = {name: settings[name] for name in names}
    return getattr(dmlteach, settings["method"])(**shares, random_state=settings["run"])


def _n_pairs(learner: Any, n_rows: int) -> int:
    if hasattr(learner, "n_pairs_"):
        return int(learner.n_pairs_)
    if hasattr(learner, "prototypes_"):
        return len(learner.prototypes_) * n_rows
    return n_rows * (n_rows - 1)
