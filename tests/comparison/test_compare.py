"""`compare` holds out what it should, and says "better" only when it is."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import FunctionTransformer, minmax_scale
from sklearn.random_projection import GaussianRandomProjection

import dmlteach
from dmlteach import TPDML, datasets
from dmlteach.comparison import Comparison, _folds, _groups
from dmlteach.comparison._steps import QuickMCML, ShrunkLDA
from dmlteach.neighbors import leave_one_out_error
from tests.support.tables import buried, compare, survey


def test_the_default_learners_find_a_buried_direction_and_the_model_uses_it():
    result = dmlteach.compare(*buried(60), verbose=False)
    assert result.better in ("LDA", "TPDML", "MCML") and result.verdict.startswith(result.better)
    assert result.model.score(*buried(500, seed=1)) > 0.95
    assert result.model[-1].n_samples_fit_ == 60


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_search_for_mcmls_penalty_can_choose_none_or_much(seed):
    X, y = buried(seed=seed)
    model = QuickMCML(logdet_penalty="auto", tol=1e-4).fit(minmax_scale(X), y)
    assert leave_one_out_error(model.transform(minmax_scale(X)), y) < 0.05
    noise = np.random.default_rng(seed).random((40, 20))
    assert model.fit(noise, y[:40]).logdet_penalty_ > 0


def test_scaling_is_no_gain_and_the_model_is_then_the_euclidean_one():
    X, y = datasets.load("wine")
    result = compare(X, y, learners=TPDML())
    assert result.better is None and "No learner is shown" in result.verdict
    assert result.table.loc["Euclidean as given", "gain"] < -0.2
    assert "metric" not in result.model.named_steps and result.model.score(X, y) > 0.94


def test_noise_is_seldom_called_better():
    draws = (np.random.default_rng(seed).normal(size=(40, 20)) for seed in range(6))
    assert [compare(X, np.arange(40) % 2).better for X in draws] == [None] * 6


def test_a_model_that_is_no_better_than_guessing_says_so():
    X, y = buried()
    assert "not shown to beat guessing" in " ".join(compare(X[:, 2:], y).notes)
    assert "guessing" not in " ".join(compare(X, y).notes)


def test_a_metric_that_only_finds_the_commonest_class_is_not_better():
    X, y = np.random.default_rng(0).normal(size=(1500, 3)), np.arange(1500) % 10 < 7
    result = compare(X, y, learners={"zero": FunctionTransformer(np.zeros_like)})
    assert result.better is None and result.table.loc["guessing", "score"] == pytest.approx(0.7)
    assert result.table.loc[result.euclidean, "high"] < 0


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_a_gain_that_new_rows_would_not_show_is_none(container):
    """Five answers have 32 combinations, and k-NN on 400 rows has met them all."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (400, 5))
    result = compare(container(X), (X.sum(axis=1) >= 3) ^ (rng.random(400) < 0.05))
    assert result.better is None
    assert result.table.loc[result.euclidean, "score"] == pytest.approx(0.95, abs=0.03)


def test_copies_that_chance_cannot_explain_hide_no_gain():
    X, y = buried()
    result = compare(np.tile(X, (5, 1)), np.tile(y, 5))
    assert result.better and "by chance" not in str(result)


@pytest.mark.filterwarnings("ignore:Column 'kind' is blank")
@pytest.mark.parametrize("word", ["NA", "None"])
def test_a_category_that_reads_like_a_gap_stays_apart_from_real_gaps(word, tmp_path):
    kinds = np.array([word, None, "EU", "AS"])[np.arange(120) % 4]
    table = pd.DataFrame({"a": buried()[0][:, 2] / 100, "kind": kinds, "y": np.arange(120) % 2})
    table.to_csv(tmp_path / "a.csv", index=False)
    X, y = datasets.load_file(tmp_path / "a.csv", mixed=True)
    result = compare(X, y)
    assert result.model.score(table, y) == 1 and "keep_default_na" in str(result)
    # With no real gap beside it, it is the same however a reader gives it.
    mapped = compare(X.dropna(), y[X.kind.notna()], keep="kind").model[:-1].transform
    assert np.array_equal(mapped(table.assign(kind=word)), mapped(table.assign(kind=None)))


def test_tiny_units_hide_no_column():
    X, y = buried()
    scores = [compare(X * [1, unit, 1, 1, 1], y).table["score"] for unit in (1, 2.0**-70)]
    assert np.allclose(*(score[["Euclidean min-max", "LDA"]] for score in scores))


class Spy(TransformerMixin, BaseEstimator):
    """It fails if it is judged on a row that it has learned from, or on one of that row's group."""

    def __init__(self, is_search=False):
        self.is_search = is_search

    def fit(self, X, y):
        self.seen_, self.n_ = set(X[:, 0].round(9)), len(X)
        return self

    def transform(self, X):
        shared = self.seen_ & set(X[:, 0].round(9))
        assert not shared or (len(X) == self.n_ and not self.is_search)
        return X


@pytest.mark.parametrize(
    "how", ["array", "column", "index", "id", "gap", "name", "copies", "spelt", "merged"]
)
@pytest.mark.parametrize("scoring", ["accuracy", "map_at_r"])
def test_no_learner_sees_the_group_that_judges_it(how, scoring):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 3)
    groups = groups if how == "merged" else rng.permutation(groups)
    spelt = [("P{}", "p{}", "P{} ")[k % 3].format(group) for k, group in enumerate(groups)]
    X = pd.DataFrame({"a": rng.normal(size=40)[groups], "b": rng.normal(size=120)})
    inputs = {
        "array": (X, groups),
        "column": (X.assign(who=groups), "who"),
        "index": (X.set_index(pd.Index(groups, name="patient")), None),
        "id": (X.assign(**{"Patient #": groups}), None),
        "gap": (X.assign(patient_id=groups, no=np.r_[np.nan, 1:120]), None),
        "name": (X.assign(Subject=groups, nurse_id=np.arange(120) % 12), "Subject"),
        "spelt": (X.assign(patient=spelt), None),
        "merged": (X.assign(patient=np.where(np.arange(120) % 3, None, spelt)), None),
        "copies": (X.assign(b=0.0), None),
    }
    table, given = inputs[how]
    result = compare(table, groups % 2, given, Spy(scoring == "map_at_r"), scoring=scoring)
    assert result.table["score"].max() < 0.75
    with pytest.raises(AssertionError):
        compare(X, groups % 2, None, Spy())


@given(seed=st.integers(0, 10**6), by_class=st.booleans(), is_search=st.booleans())
@settings(max_examples=25)
def test_each_row_is_judged_once_a_repeat_and_never_by_its_own_group(seed, by_class, is_search):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(120), rng.integers(1, 4, 120)))
    codes = groups % 8
    folds, _ = _folds.split(codes, groups, by_class, is_search, 2, rng)
    judged = np.concatenate([queries for fold in folds for _, queries in fold.searches])
    assert np.array_equal(np.bincount(judged), np.full(len(codes), 2))
    for train, searches in folds:
        for searched, queries in searches:
            assert not set(groups[queries]) & {*groups[train], *groups[searched]}
            assert not (by_class and set(codes[queries]) & set(codes[train]))
            assert not (is_search and set(groups[searched]) & set(groups[train]))


@pytest.mark.parametrize("n_classes", [2, 12])
def test_a_few_subjects_are_held_out_and_too_few_are_named(n_classes):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(8), 24)
    X = pd.DataFrame({"a": rng.normal(size=8)[who], "b": rng.normal(size=192), "patient": who})
    y = rng.integers(n_classes, size=192)
    assert "Groups: 'patient'" in str(compare(X, y, None, Spy()))
    assert "'patient' has values that span" in str(compare(X.assign(patient=who % 3), y))


@pytest.mark.parametrize(("scoring", "chance"), [("accuracy", 0.95), ("balanced_accuracy", 1 / 11)])
def test_a_sample_that_favours_the_rare_classes_scores_as_the_table_does(scoring, chance):
    y = np.r_[np.zeros(1900, int), np.arange(100) % 10 + 1]
    X = np.random.default_rng(0).normal(size=(2000, 2)) + 1.5 * (y[:, None] > 0)
    sampled, whole = (compare(X, y, scoring=scoring, max_rows=n).table.score for n in (300, 2000))
    assert sampled["guessing"] == pytest.approx(chance)
    assert np.allclose(sampled[:4], whole[:4], atol=0.025)


def test_rows_beyond_the_sample_are_searched_but_not_those_of_the_judged_groups():
    groups = np.repeat(np.arange(100), 10)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))[groups] + rng.normal(0, 0.01, (1000, 4))
    assert compare(X, groups % 2, groups, max_rows=200).table.score.max() < 0.7


def test_columns_named_by_numbers_are_found_by_name():
    X, y = buried()
    table = pd.DataFrame(X, columns=[400, 500, 600, 700, 800])
    mapped = compare(table, y).model[:-1].transform
    assert np.array_equal(mapped(table.iloc[:, ::-1].rename(columns=str)), mapped(X))
    with pytest.raises(ValueError, match="lacks the columns"):
        mapped(table.set_axis(list("abcde"), axis=1))


def test_groups_that_share_a_row_are_one():
    assert _groups.linked([0, 0, 1, 1, 2, 3], [5, 6, 6, 7, np.nan, np.nan]).tolist() == [0] * 4 + [
        1,
        2,
    ]


@pytest.mark.parametrize(("follows", "n_tries"), [(0, 2), (1, 1)])
def test_the_interval_is_nadeau_and_bengios_for_the_separate_tries(follows, n_tries):
    gains = np.random.default_rng(0).normal(0.05, 0.04, 15)
    scores = pd.DataFrame({"guessing": 0.1, "Euclidean": 0.7, "A": 0.7 + gains, "B": 0.6})
    scores["B"] += follows * gains
    row = Comparison(scores, ["A", "B"], "accuracy", 1000, 1000, []).table.loc["A"]
    half = stats.t.ppf(1 - 0.05 / n_tries, 14) * gains.std(ddof=1) * np.sqrt(1 / 15 + 1 / 4)
    assert [row["low"], row["high"]] == pytest.approx(
        gains.mean() + np.array([-half, half]), abs=1e-3
    )


def test_shrunk_lda_finds_fishers_direction():
    X, y = np.random.default_rng(0).normal(size=(5000, 3)) @ np.tri(3), np.arange(5000) % 2
    X[:, 0] += y
    ours, theirs = ShrunkLDA().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert abs(np.corrcoef(ours.transform(X).T, theirs.transform(X).T)[0, 1]) > 0.999


def test_the_container_and_the_names_of_the_classes_change_nothing():
    X, y = buried()
    X = X.astype(np.float32)
    expected = compare(X.astype(np.float64), y).table
    for rows, labels in [
        (X, y + 0.0),
        (X.tolist(), y == 1),
        (pd.DataFrame(X), pd.Series(y).map(str)),
        (sparse.csr_array(X), y + 0.5),
    ]:
        pd.testing.assert_frame_equal(compare(rows, labels).table, expected)


@pytest.mark.slow
def test_it_is_repeatable_on_any_number_of_processes():
    tables = [
        compare(*buried(), learners=GaussianRandomProjection(2), n_jobs=n).table for n in (1, 2)
    ]
    pd.testing.assert_frame_equal(*tables)


def test_a_new_row_with_a_rare_gap_is_classed_by_its_other_values():
    X, y = datasets.load("wine")
    X, new = X[::2].copy(), X[1::2].copy()
    X[:5, 2] = new[:, 2] = np.nan  # in training, five wines of one class lack their ash
    model = compare(X, y[::2]).model
    with pytest.warns(UserWarning, match="Column 2 is blank in 89 of 89 rows"):
        assert model.score(new, y[1::2]) > 0.9
    with pytest.warns(UserWarning, match="blank in 5 of 20 rows"):
        model.predict(X[:20])
    with warnings.catch_warnings(action="error"):  # the score allows for as many gaps as these
        model.predict(X)


def test_gaps_categories_and_a_row_number_in_a_sorted_table():
    table, y = survey()
    order = np.argsort(y, kind="stable")
    table, y = table.iloc[order].assign(no=np.r_[np.nan, 1 : len(y)], copy=y[order]), y[order]
    result = compare(table, y)
    assert result.better and result.table.loc[result.euclidean, "score"] < 0.8
    assert ["'no'" in str(result), "'copy'" in str(result)] == [True, True]
    new = table.drop(columns=["no", "copy"]).iloc[:, ::-1].assign(region="unseen")
    with pytest.warns(UserWarning, match="'region' that was not seen"):
        assert np.mean(result.model.predict(new) == y) > 0.8
    assert compare(table, y, keep="no").table.loc["Euclidean as given", "score"] > 0.95


def test_a_category_is_the_same_whatever_its_type_in_new_rows():
    X, y = buried()
    table = pd.DataFrame({"a": X[:, 2], "code": pd.Categorical(np.arange(120) % 7)})
    mapped = compare(table, y).model[:-1].transform
    assert np.array_equal(mapped(table), mapped(table.astype(float)))
    assert np.array_equal(mapped(table), mapped(table.to_numpy()))
    assert np.array_equal(mapped(table), mapped(table.assign(code=table.code.map(" 0{}".format))))


@pytest.mark.parametrize("scoring", ["accuracy", "map_at_r"])
def test_sparse_rows_score_as_their_dense_form(scoring):
    X, y = buried()
    X[np.abs(X) < 0.3] = 0
    wide = sparse.hstack([X, sparse.csr_array((120, 1000))])
    scores = [compare(rows, y, scoring=scoring).table["score"] for rows in (X, wide)]
    assert scores[0]["Euclidean as given"] == pytest.approx(scores[1]["Euclidean as given"])


def test_a_rare_class_counts_as_much_under_balanced_accuracy():
    X, y = np.random.default_rng(0).normal(size=(103, 2)), np.r_[np.arange(100) % 2, 2, 2, 2]
    X[:, 0] += 20 * (y == 1)
    score = compare(X, y, scoring="balanced_accuracy").table["score"]
    assert [score["guessing"], score["Euclidean as given"]] == pytest.approx(
        [1 / 3, 2 / 3], abs=0.12
    )


@pytest.mark.parametrize("options", [{}, {"scoring": "map_at_r"}, {"hold_out_classes": True}])
def test_classes_of_two_rows(options):
    rng, y = np.random.default_rng(0), np.arange(200) // 2
    X = rng.normal(size=(100, 6))[y] + rng.normal(size=(200, 6)) @ (0.05 * np.eye(6) + 1)
    result = compare(X, y, **options)
    assert result.better and result.model[-1].n_neighbors == 1


def test_a_sample_is_named_and_keeps_the_rare_class():
    X, y = buried(600)
    y[:6] = 2
    result = compare(X, y, max_rows=100)
    assert "sample of 100 of 600" in str(result) and result.model[-1].n_samples_fit_ == 600
    assert np.sum(y[_folds.sample(y, 100, np.random.default_rng(0))] == 2) == 6


def test_a_learner_that_has_not_converged_is_named():
    result = compare(*buried(), learners={"short": TPDML(100, max_iter=1, tol=1e-12)})
    assert "short warned in 20 folds: solver='auto' has not converged" in " ".join(result.notes)


def test_names_stay_text_and_each_fold_is_drawn():
    name = r"<script>$\bad{$"
    result = compare(*survey(), learners={name: ShrunkLDA()})
    assert "<script>" not in result._repr_html_() and "<span>$</span>" in result._repr_html_()
    ax = result.plot()
    ax.figure.canvas.draw()
    drawn = ax.lines[3 * list(result.table.index).index(name)].get_xdata()
    assert len(drawn) == 20 and np.mean(drawn) == pytest.approx(
        100 * result.table.loc[name, "gain"]
    )


X, Y = buried()
TABLE = pd.DataFrame(X, columns=list("abcde"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (load_diabetes(return_X_y=True), "regression target"),
        ((X, X[:, 0]), "regression target"),
        ((X, 0 * Y), "only one class"),
        ((X, Y[:-1]), "each of the 120 rows"),
        ((X, np.where(Y, np.nan, 1)), r"only one class.*without a label \(60\)"),
        ((TABLE.assign(c=[f"{day % 9} May 2024" for day in range(120)]), Y), "'c' holds dates"),
        ((TABLE.assign(c=["Feb-24", "January 2024"] * 60), Y), "'c' holds dates"),
        ((X, Y, Y), "only 2 different rows or groups"),
        ((TABLE, Y, "patient"), "got 'patient'"),
        ((TABLE, pd.Series(Y)[::-1]), "different orders"),
        ((TABLE.assign(a=np.inf), Y), "'a' holds infinity"),
        ((TABLE.astype({"b": str}), Y), "'b' holds numbers as text"),
        ((TABLE.assign(b=TABLE.b.map("{:.1f} kg".format)), Y), "'b' holds numbers as text"),
        ((TABLE.assign(b=TABLE.b.map("{:.3f} mmol/L".format)), Y), "'b' holds numbers as text"),
        ((TABLE.assign(b=pd.to_timedelta(TABLE.b, "h")), Y), "'b' holds values such as"),
        ((TABLE.assign(e=[[1, 2]] * 120), Y), "'e' holds values such as"),
        ((TABLE.assign(c=pd.date_range("2020", periods=120)), Y), "'c' holds dates"),
        ((np.arange(120)[:, None], Y), "No column is left"),
        ((["a text", "another"], [0, 1]), "TfidfVectorizer"),
        ((X, np.arange(120) > 0), "only one class"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        compare(*arguments)


def test_a_file_with_gaps_and_categories_reads_like_the_table(tmp_path):
    table, y = survey()
    table.loc[0] = [np.nan] * 5 + ["north"]  # a first row without a number
    table.assign(answer=y).to_csv(
        path := tmp_path / "survey.csv", index=False, sep=";", decimal=","
    )
    read, labels = datasets.load_file(path, mixed=True)
    pd.testing.assert_frame_equal(read, table.astype({"region": "category"}))
    assert labels.tolist() == y.tolist()
    path.write_text(path.read_text().replace(";;", ";oops;", 1))
    with pytest.raises(ValueError, match="'oops' is not a number"):
        datasets.load_file(path, mixed=True)


def test_the_report_names_the_labels_that_load_file_read_and_no_others(tmp_path):
    TABLE.assign(answer=Y).to_csv(path := tmp_path / "a.csv", index=False)
    X, y = datasets.load_file(path)
    assert str(compare(X, y)).startswith("Labels: column 'answer',")
    assert str(compare(X, 1 - y)).startswith("Labels: y,")


def test_the_verdict_states_its_level_and_its_premise():
    X, y = buried()
    verdict = compare(X, y).verdict
    assert "(90% interval" in verdict and "rows are taken to be independent" in verdict
    assert "groups are taken" in compare(X, y, np.arange(120) // 2).verdict


def test_an_interval_stays_within_what_is_possible():
    scores = pd.DataFrame({"guessing": 0.0, "Euclidean": [2.5, 0, 0, 0, 2.0], "A": 0.1})
    assert Comparison(scores, ["A"], "accuracy", 100, 5, []).table["low"].min() == -1


def test_each_class_gets_its_score_and_a_rare_one_a_remark():
    rng, y = np.random.default_rng(0), np.array(["common"] * 190 + ["rare"] * 10)
    result = compare(rng.normal(size=(200, 2)), y)
    assert result.class_scores["rare"] < 0.1 < 0.95 < result.class_scores["common"]
    score = result.table.loc[result.euclidean, "score"]
    assert result.class_scores @ [0.95, 0.05] == pytest.approx(score)
    assert "of 'rare'" in " ".join(str(result).split()) and "balanced_accuracy" in str(result)


def test_rows_without_a_label_are_counted_and_skipped():
    table, y = survey()
    labels = pd.Series(y, name="answer").mask(np.arange(120) < 3).mask(np.arange(120) == 3, "?")
    result = compare(table, labels)
    assert "Rows without a label (4) were skipped." in result.notes
    assert str(result).startswith("Labels: column 'answer', with 2 classes in 116 rows")
    pd.testing.assert_frame_equal(result.table, compare(table[4:], y[4:]).table)


def test_a_label_that_reads_like_a_gap_is_a_class_and_is_named():
    result = compare(buried()[0], np.array(["EU", "NA"])[np.arange(120) % 2])
    assert "'NA' was taken for a class" in " ".join(result.notes)


def test_a_category_that_is_cut_short_is_named():
    X, y = buried(360)
    table = pd.DataFrame({"a": X[:, 0], "town": [f"t{k // 3}" for k in range(360)]})
    assert "'town' has 120 values. The 50 commonest" in " ".join(compare(table, y).notes)


def test_hashed_text_and_labels_that_are_intervals():
    X, y = buried()
    hashed = sparse.hstack([X, sparse.csr_array((120, 2**20))]).tocsr()
    result = compare(hashed, pd.cut(y, 2))
    assert result.better and result.model["reduce"].components_.shape[1] < 10
    assert len(set(result.model.predict(hashed))) == 2


def test_a_learner_that_does_harm_shows_it_in_its_score_and_not_in_a_warning(scaled, recwarn):
    X, y = (part[::26] for part in scaled("banana"))
    result = compare(X, y, learners={"plain": dmlteach.MCML()})
    assert result.better is None and "no metric better" not in str(result) and not recwarn
