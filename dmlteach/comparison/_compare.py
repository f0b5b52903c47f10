"""Score every candidate in every fold, and fit the one to use."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from dmlteach._support.progress import progress_bar
from dmlteach._support.validation import Indices, as_generator, check_choice, check_count
from dmlteach.comparison import _candidates, _folds, _inputs
from dmlteach.comparison._candidates import LOGISTIC, seeded
from dmlteach.comparison._groups import N_FOLDS
from dmlteach.comparison._judge import Judge, class_weights, ignore_expected_warnings
from dmlteach.comparison._result import Comparison
from dmlteach.comparison._steps import rows_of
from dmlteach.files.advice import argument

SCORINGS = ("accuracy", "balanced_accuracy", "map_at_r")
_MAX_ROWS = 10_000
_MOST_CLASSES = 500  # for logistic regression, which has a weight for each class and feature


def compare(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    learners: Any = None,
    scoring: str = "accuracy",
    hold_out_classes: bool = False,
    time: Any = None,
    keep: Any = (),
    drop: Any = (),
    max_rows: int = _MAX_ROWS,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool = True,
) -> Comparison:
    """Say whether a learned metric beats the Euclidean one on these rows, and return the model.

    Everything is prepared, tuned and fitted within five folds, drawn four times (twice from 3,000
    rows). A learner is *better* only if the interval for its gain over the best baseline is above
    0. The baselines are the Euclidean metric, as given and scaled, and guessing.

    Parameters
    ----------
    X : DataFrame (pandas, polars or Arrow), array or sparse matrix
        The raw rows. A table may have gaps, and categories as text or of its own type. A column
        that identifies the rows or repeats the labels is left out, and the report says so.
    y : array
        The class labels. Rows without one are skipped.
    groups : array or the name of a column, optional
        Rows of one group, such as a patient, stay in one fold. So do identical rows. By default
        the column or index level that identifies rows, and repeats, gives the groups.
    learners : estimator, or a list or dict of them, optional
        By default shrunk LDA, TPDML and penalised MCML. Each gets dense, scaled rows.
    scoring : {"accuracy", "balanced_accuracy", "map_at_r"}
        Of 5-NN, or of fewer neighbours if the classes are tiny; or the MAP@R of a search among
        held-out rows.
    hold_out_classes : bool
        Judge on classes that the learner has never seen.
    time : array or the name of a column, optional
        Each row's date, or a number that grows with time. Five folds then go forward: each learns
        from the past, and is judged on what follows. By default a ``DatetimeIndex``.
    keep, drop : name or list of names
        Columns that are features whatever they look like, and columns to leave out. An array's are
        named by position.
    max_rows : int
        Compare on a sample of this size if there are more. The model is fitted on all the rows.
    n_jobs : int, optional
        The number of processes, as in scikit-learn.
    random_state : int
        Seeds the folds, and each learner that has no seed.
    verbose : bool
        Show a progress bar.

    Raises
    ------
    ValueError
        Before any fitting, if a column may be no feature. It names each such column, and the
        arguments that would settle it.

    Examples
    --------
    >>> from dmlteach import TPDML, compare, datasets
    >>> X, y = datasets.load("wine")
    >>> result = compare(X, y, learners=TPDML(), verbose=False)
    >>> result.better is None, result.model[:-1].transform(X[:1]).shape
    (True, (1, 13))
    """
    check_choice("scoring", scoring, SCORINGS)
    check_count("max_rows", max_rows, at_least=50)
    given = _inputs.read(X, y, groups, time, keep, drop)
    return run(given, scoring, hold_out_classes, n_jobs, random_state, verbose, learners, max_rows)


def run(
    given: _inputs.Inputs,
    scoring: str,
    hold_out_classes: bool,
    n_jobs: int | None,
    random_state: Any,
    verbose: bool,
    learners: Any = None,
    max_rows: int = _MAX_ROWS,
) -> Comparison:
    """Do the work of `compare`, once the columns have their roles."""
    rng, is_search = as_generator(random_state), scoring == "map_at_r"
    y, notes, seed = np.array(given.y.tolist()), given.notes, int(rng.integers(2**31))
    rows = _folds.sample(given.codes, max_rows, rng)
    if len(rows) < len(y):
        notes.append(f"The comparison is on a sample of {len(rows):,} of {len(y):,} rows.")
    # From here on the sample comes first, and then the other rows.
    whole = np.concatenate([rows, np.setdiff1d(np.arange(len(y)), rows)])
    X, (all_codes, classes) = rows_of(given.X, whole), pd.factorize(y[whole])
    codes = all_codes[: len(rows)]
    times = None if given.times is None else given.times[whole]
    class_size = np.median(np.bincount(codes)[codes])
    if is_search and class_size < 2 * N_FOLDS and not hold_out_classes:
        hold_out_classes = True
        notes.append("The classes are too small to split for a search, so whole ones are held out.")

    def split(groups: Indices) -> tuple[list[_folds.Fold], int]:
        n_repeats = 4 if len(rows) < 3000 else 2
        when = None if times is None else times[: len(rows)]
        folds, n_units = _folds.split(
            codes, groups[rows], hold_out_classes, is_search, n_repeats, rng, when
        )
        if not (is_search or hold_out_classes):
            folds = _folds.searching_all(folds, groups[whole], times, len(rows))
        return folds, n_units

    folds, n_units = split(given.groups)
    n_train = min(len(fold.train) for fold in folds)
    baselines = _candidates.euclidean(given.X, given.columns, n_train)
    start = [*baselines.values()][-1]
    with warnings.catch_warnings(action="ignore"):
        width = seeded(Pipeline(start), 0).fit_transform(rows_of(given.X, rows)).shape[1]
    tried = _candidates.learned(learners, start, width, n_train)
    candidates = baselines | tried
    if codes.max() < _MOST_CLASSES:
        candidates[LOGISTIC] = _candidates.logistic(baselines, scoring == "balanced_accuracy")

    n_voters = class_size * (0.5 if hold_out_classes else 0.8)
    k = min(5 if n_voters >= 5 else 3 if n_voters >= 3 else 1, n_train)
    measure = "MAP@R" if is_search else f"{k}-NN {scoring.replace('_', ' ')}"
    measure += " on unseen classes" if hold_out_classes else ""

    def compared(folds: list[_folds.Fold], n_units: int) -> Comparison:
        judged = np.concatenate([at for fold in folds[:N_FOLDS] for _, at in fold.searches])
        weights = class_weights(all_codes, len(rows), judged, scoring)
        judge = Judge(X, all_codes, *weights, scoring, k, seed)
        found = []
        with progress_bar(verbose, "Comparing", len(folds)) as bar:
            tasks = (delayed(judge.scores)(candidates, fold) for fold in folds)
            for scores in Parallel(n_jobs, return_as="generator")(tasks):
                found.append(scores)
                bar.update()
        warned = [
            f"{name} warned in {texts.count()} folds: {texts.dropna().iloc[0]}."
            for name, texts in pd.DataFrame([scores.warned for scores in found]).items()
        ]
        overall = pd.DataFrame([scores.overall for scores in found])
        said = notes + warned
        if times is not None:
            said.append(
                f"The folds judge {len(judged):,} of the {len(rows):,} rows. The earliest third is "
                "only learned from, and no fold both learns from a group and judges it."
            )
        result = Comparison(overall, [*tried], measure, len(judged), n_units, said, given.premise)
        chosen = result.better or result.euclidean
        n_right = np.sum([scores.n_right[chosen] for scores in found], axis=0)
        n_judged = np.bincount(all_codes[judged], minlength=len(n_right)) * len(folds) / N_FOLDS
        shares = pd.Series(n_right, classes[: len(n_right)]) / np.where(n_judged, n_judged, np.nan)
        result.class_scores = None if is_search else shares.dropna().sort_index()
        result.roles = pd.Series(given.roles, dtype=object, name="role")
        result._trial = judge, candidates[chosen], folds[:N_FOLDS]
        if scoring == "accuracy" and np.bincount(all_codes).min() * len(classes) < len(whole) / 4:
            result.notes.append(
                "Accuracy says little of the rare classes. To give each class the same weight, "
                f"pass {argument('scoring', 'balanced_accuracy')}."
            )
        return result

    result = compared(folds, n_units)
    if given.looser_groups is not None:
        result = _more_cautious(result, compared(*split(given.looser_groups)))
    steps = [*candidates[result.better or result.euclidean], ("knn", KNeighborsClassifier(k))]
    order = rng.permutation(len(y))  # in a sorted file, ties would go to the first class
    with warnings.catch_warnings():
        ignore_expected_warnings()
        result.model = seeded(Pipeline(steps), seed).fit(rows_of(given.X, order), y[order])
    result._labels = given.y.iloc[order]
    return result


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
