"""Score every candidate in every fold, and fit the one to use."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.neighbors import KNeighborsClassifier

from dmlteach._support.estimator import is_measurement
from dmlteach._support.progress import progress_bar
from dmlteach._support.validation import Indices, as_generator, check_choice, check_count
from dmlteach.comparison import _candidates, _folds, _inputs
from dmlteach.comparison._candidates import LOGISTIC, pipeline
from dmlteach.comparison._groups import N_FOLDS
from dmlteach.comparison._judge import EXPECTED, Judge, rows_of
from dmlteach.comparison._result import Comparison

SCORINGS = ("accuracy", "balanced_accuracy", "map_at_r")
_MOST_CLASSES = 500  # for logistic regression, which has a weight for each class and feature


def compare(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    learners: Any = None,
    scoring: str = "accuracy",
    hold_out_classes: bool = False,
    keep: Any = (),
    max_rows: int = 10_000,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> Comparison:
    """Say whether a learned metric beats the Euclidean one on these rows, and return the model.

    Everything is prepared, tuned and fitted within five folds, drawn four times (twice from 3,000
    rows). A learner is *better* only if the interval for its gain over the best rival is above 0.
    The rivals are the Euclidean metric, as given and scaled, and guessing.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The raw rows. A table may have gaps, and categories as text or of pandas' type. A column
        that numbers the rows or repeats the labels is left out, with a note.
    y : array
        The class labels.
    groups : array or the name of a column, optional
        Rows of one group, such as a patient, stay in one fold. So do identical rows. By default
        a column or index level that names rows, and repeats, gives the groups.
    learners : estimator, or a list or dict of them, optional
        By default shrunk LDA, TPDML and penalised MCML. Each gets dense, scaled rows.
    scoring : {"accuracy", "balanced_accuracy", "map_at_r"}
        Of 5-NN, or of fewer neighbours if the classes are tiny; or the MAP@R of a search among
        held-out rows.
    hold_out_classes : bool
        Judge on classes that the learner has never seen.
    keep : name or list of names
        Columns that stay, whatever they look like. An array's are named by position.
    max_rows : int
        Compare on a sample of this size if there are more. The model is fitted on all the rows.
    n_jobs : int, optional
        The number of processes, as in scikit-learn.
    random_state : int
        Seeds the folds, and each learner that has no seed.
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> from dmlteach import TPDML, compare, datasets
    >>> result = compare(*datasets.load("wine"), learners=TPDML(), verbose=False)
    >>> result.better is None, result.model[:-1].transform([[13.0] * 13]).shape
    (True, (1, 13))
    """
    check_choice("scoring", scoring, SCORINGS)
    check_count("max_rows", max_rows, at_least=50)
    rng, is_search = as_generator(random_state), scoring == "map_at_r"
    given = _inputs.read(X, y, groups, [keep] if np.ndim(keep) == 0 else list(keep))
    notes, seed = given.notes, int(rng.integers(2**31))
    rows = _folds.sample(given.codes, max_rows, rng)
    if len(rows) < len(given.y):
        notes.append(f"The comparison is on a sample of {len(rows):,} of {len(given.y):,} rows.")
    X, (codes, classes) = rows_of(given.X, rows), pd.factorize(given.y[rows])
    width = _check_labels(X, codes, classes, given.columns)
    class_size = np.median(np.bincount(codes)[codes])
    if is_search and class_size < 2 * N_FOLDS and not hold_out_classes:
        hold_out_classes = True
        notes.append("The classes are too small to split for a search, so whole ones are held out.")
    n_repeats = 4 if len(rows) < 3000 else 2
    folds, n_units = _folds.split(
        codes, given.groups[rows], hold_out_classes, is_search, n_repeats, rng
    )
    n_train = min(len(fold.train) for fold in folds)
    rivals = _candidates.euclidean(given.X, given.columns, n_train)
    tried = _candidates.learned(learners, [*rivals.values()][-1], width, n_train)
    candidates = rivals | tried
    if len(classes) <= _MOST_CLASSES:
        candidates[LOGISTIC] = _candidates.logistic(rivals, scoring == "balanced_accuracy")

    n_voters = class_size * (0.5 if hold_out_classes else 0.8)
    k = min(5 if n_voters >= 5 else 3 if n_voters >= 3 else 1, n_train)
    whole = np.concatenate([rows, np.setdiff1d(np.arange(len(given.y)), rows)])
    all_codes = pd.factorize(given.y[whole])[0]
    judge = Judge(rows_of(given.X, whole), all_codes, len(rows), scoring, k, seed)
    measure = "MAP@R" if is_search else f"{k}-NN {scoring.replace('_', ' ')}"
    measure += " on unseen classes" if hold_out_classes else ""

    def compared(folds: list[_folds.Fold], n_units: int, groups: Indices) -> Comparison:
        if not (is_search or hold_out_classes):
            folds = _folds.searching_all(folds, groups[whole], len(rows))
        scores, warned = _scores(judge, candidates, folds, n_jobs, verbose)
        return Comparison(scores, list(tried), measure, len(rows), n_units, notes + warned)

    result = compared(folds, n_units, given.groups)
    if (looser := given.looser_groups) is not None:
        apart = _folds.split(codes, looser[rows], hold_out_classes, is_search, n_repeats, rng)
        result = _more_cautious(result, compared(*apart, looser))
    steps = [*candidates[result.better or result.euclidean], ("knn", KNeighborsClassifier(k))]
    order = rng.permutation(len(given.y))  # in a sorted file, ties would go to the first class
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", EXPECTED)
        result.model = pipeline(steps, seed).fit(rows_of(given.X, order), given.y[order])
    return result


def _scores(
    judge: Judge, candidates: Any, folds: list[_folds.Fold], n_jobs: int | None, verbose: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return each candidate's score in each fold, and a note for each that warned."""
    scores, said = [], []
    with progress_bar(verbose, "Comparing", len(folds)) as bar:
        tasks = (delayed(judge.scores)(candidates, fold) for fold in folds)
        for found, warned in Parallel(n_jobs, return_as="generator")(tasks):
            scores.append(found)
            said.append(warned)
            bar.update()
    return pd.DataFrame(scores), [
        f"{name} warned in {texts.count()} folds: {texts.dropna().iloc[0]}."
        for name, texts in pd.DataFrame(said).items()
    ]


def _more_cautious(together: Comparison, apart: Comparison) -> Comparison:
    """With identical rows together, every held-out row is a new combination of values.

    A learner may gain much on those, and nothing on new rows that mostly repeat old ones.
    """
    result = apart if together.better and not apart.better else together
    first, second = (100 * c.table.loc[c.euclidean, "score"] for c in (together, apart))
    result.notes.append(
        "The columns have so few values that rows repeat by chance, as new rows will. So a gain "
        f"had to show twice: with identical rows in one fold, where Euclidean scores {first:.1f}%, "
        f"and with them spread over the folds, where it scores {second:.1f}%. The table is of the "
        f"{'first' if result is together else 'second'}."
    )
    return result


def _check_labels(X: Any, codes: Indices, classes: Any, columns: Any) -> int:
    """Refuse labels that are no classes, and return the width of the rows that a learner gets."""
    if len(classes) == 1:
        raise ValueError("y has only one class. Pass rows of at least two.")
    start = [*_candidates.euclidean(X, columns, len(codes) + 1).values()][-1]
    with warnings.catch_warnings(action="ignore"):
        points = pipeline(start, 0).fit_transform(X)
    if len(classes) == len(codes) or is_measurement(points, codes, classes):
        raise ValueError(_inputs.NOT_CLASSES)
    return int(points.shape[1])
