"""The two protocols, their reports, and the command that runs them."""

import argparse
import dataclasses
import errno
import json
import pkgutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from dmlteach import MCMLC, TPDML, baselines, datasets, experiments
from dmlteach._support.resources import SHIPPED
from dmlteach.experiments import _command, _figure3_protocol, _table2_protocol
from dmlteach.experiments._inputs import Dataset
from dmlteach.experiments._table2_plans import plan


def folds(n):
    return StratifiedKFold(n, shuffle=True, random_state=0)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.delenv("DMLTEACH_DATA", raising=False)
    for variable in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def reproduce(capsys):
    def run(*words):
        parser = argparse.ArgumentParser()
        _command.add_arguments(parser)
        status = _command.run(parser.parse_args(words))
        return status, " ".join(capsys.readouterr().out.split())

    return run


def run_first(tasks):
    task = next(iter(tasks))
    return task.function(task.settings, *task.data)


def test_the_papers_table_gives_the_ranks_that_it_prints():
    ranks = experiments.paper_table2().rank(axis=1, ascending=False).mean()
    np.testing.assert_allclose(ranks, [4.33, 4.13, 2.50, 4.33, 3.58, 2.13], atol=0.0051)


def test_the_euclidean_column_is_scikit_learns():
    model = make_pipeline(MinMaxScaler(), KNeighborsClassifier(5))
    expected = 100 * cross_val_score(model, *datasets.load("sonar"), cv=folds(10))
    table = experiments.run_table2("sonar", "euclidean")
    np.testing.assert_allclose(table.tasks["accuracy"], expected)
    cell = table.summary().loc["sonar", "Euclidean"]
    np.testing.assert_allclose(
        [cell["accuracy"], cell["spread"], cell["paper"]],
        [expected.mean(), expected.std(ddof=1), 84.52],
    )


@pytest.mark.parametrize(("method", "learner"), [("TPDML", TPDML), ("SCML", baselines.SCML)])
@pytest.mark.slow
def test_a_fold_is_a_grid_search_on_its_training_rows(method, learner):
    X, y = datasets.load("wine")
    train, test = next(folds(10).split(X, y))
    how = plan(method, "wine", quick=False)
    name = f"{learner.__name__.lower()}__{how.parameter}"
    search = GridSearchCV(
        make_pipeline(learner(**how.options), KNeighborsClassifier(5)),
        {name: how.grid},
        cv=list(folds(5).split(X[train], y[train]))[: how.n_tuning_folds],
    )
    model = make_pipeline(MinMaxScaler(), search).fit(X[train], y[train])
    outcome = run_first(_table2_protocol._tasks(Dataset("wine", X, y), [method], quick=False))
    assert outcome["value"] == search.best_params_[name]
    assert outcome["accuracy"] == pytest.approx(100 * model.score(X[test], y[test]))
    assert 0 < outcome["fit_seconds"] < outcome["seconds"]


def test_the_test_rows_do_not_reach_scaling_or_training(monkeypatch):
    seen = []
    monkeypatch.setattr(
        _table2_protocol, "_train", lambda _, X, y: (seen.append(X.copy()), {})
    )  # no learner
    X, y = datasets.load("wine")
    _, test = next(folds(10).split(X, y))
    spoilt = X.copy()
    spoilt[test] *= 100
    for rows in (X, spoilt):
        run_first(_table2_protocol._tasks(Dataset("wine", rows, y), ["LMNN"], quick=False))
    assert len(seen[0]) == len(X) - len(test)
    np.testing.assert_array_equal(*seen)


def test_usps_keeps_its_standard_split_and_a_changed_file_does_not_resume():
    X, y = np.zeros((9298, 1)), np.arange(9298) % 10
    (task,) = _table2_protocol._tasks(Dataset("usps", X, y), ["TPDML"], quick=False)
    assert [(rows[0], len(rows)) for rows in task.data[2:]] == [(0, 7291), (7291, 2007)]
    (other,) = _table2_protocol._tasks(Dataset("usps", X + 1, y), ["TPDML"], quick=False)
    assert other.settings != task.settings


def test_rewording_a_cut_keeps_the_saved_tasks_and_changing_it_does_not(monkeypatch, capsys):
    def run(**changes):
        changed = plan("ITML", "wine", True)._replace(**changes)
        monkeypatch.setattr(_table2_protocol, "plan", lambda *_: changed)
        table = experiments.run_table2("wine", "ITML", quick=True, cache="tasks", verbose=True)
        return capsys.readouterr().err.partition(" of ")[0], set(table.tasks["cut"])

    assert run(cut="these words") == ("0", {"these words"})
    assert run(cut="other words") == ("3", {"other words"})
    assert run(cut="other words", grid=(0.1,)) == ("0", {"other words"})


def test_quick_thins_a_large_set():
    large = Dataset("isolet", np.zeros((7797, 617)), np.arange(7797) % 26)
    tasks = list(_table2_protocol._tasks(large, ["LMNN"], quick=True))
    assert [task.data[0].shape for task in tasks] == [(625, 89)] * 3


def test_a_sample_keeps_the_classes_in_proportion():
    y = np.repeat(["b", "a", "c"], [600, 300, 100])
    rows = _table2_protocol._sample(y, 50)
    assert len(set(rows)) == 50
    assert np.unique(y[rows], return_counts=True)[1].tolist() == [15, 30, 5]


def test_a_figure3_task_scores_as_scikit_learn_does():
    X, y = datasets.load("wine")
    tasks = list(_figure3_protocol._tasks(Dataset("wine", X, y), quick=False))
    assert len(tasks) == 5 * (2 + 3 + 3 * 5)
    wanted = {"method": "MCMLC", "alpha": 0.05, "beta": 0.1, "run": 2}
    outcome = run_first(task for task in tasks if wanted.items() <= task.settings.items())

    def steps():
        return MinMaxScaler(), MCMLC(0.05, 0.1, random_state=2)

    mapped = (on_all := make_pipeline(*steps())).fit_transform(X, y)
    nearest = KNeighborsClassifier(1).fit(mapped, y).predict(None)
    assert outcome["leave_one_out"] == pytest.approx(100 * np.mean(nearest != y))
    assert outcome["share"] == on_all[-1].n_pairs_ / len(X) ** 2
    train, test = list(folds(5).split(X, y))[2]
    model = make_pipeline(*steps(), KNeighborsClassifier(1)).fit(X[train], y[train])
    assert outcome["held_out"] == pytest.approx(100 * (1 - model.score(X[test], y[test])))


def test_ar_faces_are_read_reduced_and_given_their_own_grid(tmp_path, monkeypatch):
    faces = pd.DataFrame(np.random.default_rng(0).random((56, 40)))
    faces.assign(**{"class": np.arange(56) // 14}).to_csv(tmp_path / "ar-faces.csv", index=False)
    monkeypatch.setenv("DMLTEACH_DATA", str(tmp_path))
    tasks = list(_figure3_protocol._tasks(Dataset("ar-faces", *datasets.load("ar-faces")), False))
    assert tasks[0].data[0].shape == (56, 30)
    alphas = {task.settings["alpha"] for task in tasks if task.settings["method"] == "MCMLC"}
    assert alphas == {0.2, 0.3, 0.4}


@pytest.mark.parametrize(
    ("half", "eighth", "one_percent", "verdicts"),
    [
        (10.9, 11.1, 25.0, ["holds", "holds", "fails"]),
        (11.1, 10.9, 10.0, ["fails", "fails", "holds"]),
        (8.9, 5.0, 0.0, ["fails", "fails", "holds"]),
        (np.nan, 20.0, np.nan, ["not run", "holds", "not run"]),
    ],
)
def test_verdicts_follow_the_stated_rule(half, eighth, one_percent, verdicts):
    stored = experiments.stored_figure3()
    tasks = stored.tasks.query("dataset == 'mfeat-kar'").assign(leave_one_out=10.0)
    for where, error in (
        ("method == 'MCMLA' and alpha == 0.5", half),
        ("method == 'MCMLA' and alpha == 0.125", eighth),
        ("alpha == 0.1 and beta == 0.1", one_percent),  # one of the eleven settings in range
        ("alpha == 0.2 and beta == 0.3", 90.0),  # 6% is out of range
    ):
        tasks.loc[tasks.eval(where), "leave_one_out"] = error
    claims = dataclasses.replace(stored, tasks=tasks).claims()
    assert claims["verdict"].tolist() == verdicts
    assert (claims["margin"] == 1).all()  # the standard error of 10% of 1000 rows is 0.95


def test_a_failed_fold_empties_its_cell_and_sets_the_exit_status(reproduce, monkeypatch):
    real = _table2_protocol._run_fold

    def flaky(settings, *data):
        if (settings["dataset"], settings["fold"]) == ("wine", 3):
            raise MemoryError("too big")
        return real(settings, *data)

    monkeypatch.setattr(_table2_protocol, "_run_fold", flaky)
    status, report = reproduce("table2", "--datasets", "wine", "sonar", "--methods", "Euclidean")
    assert status == 1
    assert "wine failed" in report
    assert "FAILED: 1 task(s) of Euclidean on wine. MemoryError: too big" in report
    assert "the 1 set(s) with every cell filled" in report


@pytest.mark.parametrize("name", ["table2", "figure3"])
def test_a_run_in_which_everything_fails_still_reports(name, reproduce, monkeypatch):
    monkeypatch.setattr(_table2_protocol, "_run_fold", None)
    monkeypatch.setattr(_figure3_protocol, "_run_setting", None)
    status, report = reproduce(name, "--datasets", "wine", "--quick", "--out", "out")
    assert status == 1
    assert "FAILED" in report


def test_a_fit_that_stops_short_is_marked(monkeypatch):
    cut = plan("ITML", "wine", True)._replace(options={"max_iter": 1}, cut="one pass")
    monkeypatch.setattr(_table2_protocol, "plan", lambda *_: cut)
    table = experiments.run_table2(["wine"], ["ITML"], quick=True)
    assert not table.tasks["converged"].any()
    assert table.tasks["warning"].str.contains("has not converged").all()
    assert "a*" in str(table)
    assert "a: one pass." in str(table)


def test_an_absent_set_is_skipped_and_alone_it_is_explained(reproduce):
    status, report = reproduce("table2", "--datasets", "usps", "wine", "--methods", "Euclidean")
    assert status == 0
    assert "Skipped usps" in report
    assert "tored" not in report
    with pytest.raises(FileNotFoundError, match="Put usps.csv"):
        reproduce("table2", "--datasets", "usps")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table2 --datasets iris", "must be one of 'appendicitis'"),
        ("table2 --methods NCA", "must be one of 'Euclidean'"),
        ("figure3 --datasets sonar", "must be one of 'iris'"),
        ("figure3 --stored --quick", "runs nothing"),
    ],
)
def test_bad_arguments_name_what_is_allowed(reproduce, words, message):
    with pytest.raises(ValueError, match=message):
        reproduce(*words.split())


def test_quick_says_what_it_cut_and_writes_only_to_the_cache(reproduce, tmp_path):
    status, report = reproduce("figure3", "--quick", "--datasets", "iris")
    assert status == 0
    assert "--quick made one run" in report
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
    assert reproduce("figure3", "--quick", "--datasets", "iris") == (status, report)


def test_out_overwrites_nothing(reproduce, tmp_path):
    (tmp_path / "table2.png").write_text("mine")
    _, report = reproduce("table2", "--stored", "--datasets", "wine", "--out", ".")
    assert "(stored results)" in report
    assert (tmp_path / "table2.png").read_text() == "mine"
    assert (tmp_path / "table2-2.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv(tmp_path / "table2-2.csv")["dataset"].tolist() == ["wine"] * 6
    with pytest.raises(OSError, match="it is a file"):
        reproduce("table2", "--out", "table2.png")


def test_a_full_disk_is_named_and_leaves_no_part_of_the_results(reproduce, tmp_path, monkeypatch):
    write = Path.write_bytes

    def write_until_full(path, content):
        write(path, content[:10_000])
        if len(content) > 10_000:
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(OSError, match=r"Cannot write out.table2.png: No space left.*has room"):
        reproduce("table2", "--stored", "--datasets", "wine", "--out", "out")
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="it sets a POSIX home folder")
@pytest.mark.parametrize(
    ("system", "variable", "expected"),
    [
        ("unix.Unix", "", ".cache"),
        ("unix.Unix", "elsewhere", "elsewhere"),
        ("macos.MacOS", "", "Library/Caches"),
        ("macos.MacOS", "elsewhere", "elsewhere"),
        ("windows.Windows", "", "AppData/Local"),
    ],
)
def test_the_cache_is_where_the_first_release_put_it(
    system, variable, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        platformdirs, "PlatformDirs", pkgutil.resolve_name(f"platformdirs.{system}")
    )
    monkeypatch.setattr("platformdirs.windows.get_win_folder", lambda _: tmp_path / "AppData/Local")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", variable and str(tmp_path / variable))
    assert _command._user_cache() == tmp_path / expected / "dmlteach"


def test_saved_results_read_back_and_a_newer_format_is_refused(tmp_path):
    table = experiments.run_table2(["wine"], ["Euclidean"])
    origin = table.save(tmp_path)[2]
    again = experiments.stored_table2(tmp_path)
    pd.testing.assert_frame_equal(again.summary(), table.summary(), check_dtype=False)
    assert (again.is_stored, table.is_stored) == (True, False)
    assert again.command == "dmlteach reproduce table2 --datasets wine --methods Euclidean"
    origin.write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="format 2"):
        experiments.stored_table2(tmp_path)


def test_the_stored_runs_are_whole_and_follow_todays_plans():
    table, figure = experiments.stored_table2(), experiments.stored_figure3()
    assert table.accuracy().notna().equals(experiments.paper_table2().notna())
    for task in table.tasks.query("method != 'Euclidean'").itertuples():
        how = plan(task.method, task.dataset, quick=False)
        assert (task.cut, task.value in how.grid) == (how.cut, True)
    assert figure.summary()["n_runs"].tolist() == [5] * 6 * 20
    assert "not run" not in set(figure.claims()["verdict"])
    assert "(stored results)" in str(figure)


@pytest.mark.parametrize("method", experiments.paper_table2().columns)
@pytest.mark.slow
def test_todays_code_gives_the_stored_accuracies(method):
    # If this fails for a good reason, store the run again and raise _store._VALID_SINCE.
    wine = experiments.stored_table2().tasks.query("dataset == 'wine' and fold == 1")
    stored, one_row = wine.set_index("method")["accuracy"], 5.6
    # In this fold every learner gains two rows, so that learning nothing cannot pass.
    assert (stored.drop("Euclidean") - stored["Euclidean"] > one_row).all()
    _, task, *_ = _table2_protocol._tasks(Dataset("wine", *datasets.load("wine")), [method], False)
    assert run_first([task])["accuracy"] == pytest.approx(stored[method], abs=one_row)


def test_the_manuals_tables_are_the_stored_results():
    page = (SHIPPED["docs"] / "experiments.md").read_text("utf-8").replace("−", "-")
    table, figure = experiments.stored_table2(), experiments.stored_figure3()
    for name, cells in table.summary().groupby("dataset"):
        texts = [
            f"{c.accuracy:.2f}{' †' * bool(c.cut)}{'*' * bool(c.n_unconverged)} ({c.paper:.2f})"
            for c in cells.itertuples()
        ]
        assert f"| {name} | {' | '.join(texts)} |" in page.replace("\\*", "*")
    by_score = page.split("By held-out error:")
    for score, part in zip(["leave_one_out", "held_out"], by_score, strict=True):
        for name, claims in figure.claims(score).groupby("dataset"):
            texts = [f"{c.verdict} ({c.difference:+z.2f})" for c in claims[:3].itertuples()]
            assert f"| {name} | {' | '.join(texts)} |" in part
