"""From a workbook to predictions, with no code."""

import csv
import io
import json
import shlex
import shutil
import subprocess
import sys
from functools import partial
from unittest.mock import Mock

import joblib
import numpy as np
import pandas as pd
import pytest

from dmlteach.cli import main
from dmlteach.comparison import _compare
from dmlteach.comparison._steps import ShrunkLDA
from dmlteach.files import load_file, roles
from tests.released.test_released import FROZEN, skip_if_older
from tests.support.tables import survey

TABLE, Y = survey()
Y = np.where(Y == "yes", "=1+1", "nö")
VISITS = pd.date_range("2024", periods=120)


@pytest.fixture(scope="module", autouse=True)
def one_quick_learner():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_compare, "run", partial(_compare.run, learners={"LDA": ShrunkLDA()}))
        yield


@pytest.fixture(scope="module")
def saved(tmp_path_factory, one_quick_learner):
    folder = tmp_path_factory.mktemp("saved")
    table = TABLE.assign(Who=[f"p{k // 2}" for k in range(120)], day=VISITS, answer=Y)
    table.assign(answer=table["answer"].mask(table.index < 2)).to_csv(path := folder / "a.csv")
    options = ["--groups", "who", "--drop", "DAY", "--save", str(folder / "out")]
    assert main(["compare", str(path), *options]) == 0
    return folder / "out"


@pytest.fixture
def run(capsys):
    def run(*words):
        capsys.readouterr()
        return main(list(map(str, words))), *capsys.readouterr()

    return run


def test_the_report_opens_with_the_roles_and_the_folder_is_never_overwritten(saved, run):
    report = (saved / "verdict.txt").read_text("utf-8")
    assert report.splitlines()[:4] == [
        "Labels: column 'answer', with 2 classes in 118 rows",
        "Left out (identifier): 'x0'",
        "Groups: 'Who'",
        "Left out (dropped): 'day'",
    ]
    assert "Features (categories): 'region'" in report
    assert "without a label in column 'answer' (2)" in report
    assert set(pd.read_csv(saved / "importances.csv")["column"][:2]) == {"a", "b"}
    before = {file.name: file.read_bytes() for file in saved.iterdir()}
    status, _, error = run("compare", saved.parent / "a.csv", "--save", saved)
    assert status == 1 and "exists" in error and len(before) == 7
    assert before == {file.name: file.read_bytes() for file in saved.iterdir()}


@pytest.mark.slow
def test_the_model_loads_in_another_process(saved):
    code = "import joblib, pandas as pd; t = pd.read_csv('../a.csv')[2:];"
    code += "print(joblib.load('model.joblib').score(t, t.answer))"
    assert float(subprocess.check_output([sys.executable, "-c", code], cwd=saved)) > 0.7


@pytest.mark.parametrize("name", ["visit date", "it's $HOME", "-when"])
def test_the_words_that_a_question_offers_can_be_pasted(name, run, tmp_path):
    table = TABLE[["a", "b"]].assign(**{name: VISITS}, answer=np.arange(120) % 2)
    table.to_excel(path := tmp_path / "a.xlsx", index=False)
    status, _, error = run("compare", path)
    assert status == 1 and "'answer'" in error
    words = shlex.split(error.splitlines()[2].partition(" if the model")[0])
    status, report, _ = run("compare", path, *words)
    assert status == 0 and f"Time: {name!r}" in report and "from the past" in report


def test_advice_is_for_the_command_only_while_it_runs_and_leaves_the_users_words_alone(
    run, tmp_path
):
    TABLE.assign(**{"keep='a'": VISITS}, answer=Y).to_csv(path := tmp_path / "a.csv")
    assert "column \"keep='a'\" holds dates" in run("compare", path)[2]
    path.write_text("0,1,2\n" + "1.5,2,1\n2.5,2,0\n" * 2)
    assert "Pass --header or --no-header." in run("compare", path)[2]
    with pytest.raises(ValueError, match="header=True or header=False"):
        load_file(path)


def test_a_folder_that_cannot_be_written_is_found_before_the_file_is_read(
    run, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    assert "Cannot write in" in run("compare", "absent.csv", "--save", tmp_path / "file" / "out")[2]
    # Permissions would not stop an administrator.
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=PermissionError(13, "Denied")))
    assert "Denied. Pass another folder" in run("compare", "absent.csv", "--save", tmp_path)[2]


def test_roles_are_assigned_once_and_long_ids_keep_their_digits(run, tmp_path, monkeypatch):
    monkeypatch.setattr(roles, "assign", assign := Mock(wraps=roles.assign))
    table = TABLE.assign(user_id=10**17 + np.arange(120) // 12, answer=Y)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    assert "Groups: 'user_id'" in run("compare", path)[1] and assign.call_count == 1


@pytest.mark.filterwarnings("ignore:Column .* is blank")
def test_a_row_that_is_blank_in_every_feature_gets_no_class(saved, run, tmp_path):
    TABLE[1:5].reindex([1, 500, 2, 501]).to_csv(path := tmp_path / "new.csv", na_rep="NA")
    status, text, error = run("predict", saved, path)
    assert status == 0 and "blank in every feature (2, from line 3) were given no class" in error
    assert pd.read_csv(io.StringIO(text))["predicted"].isna().tolist() == [False, True] * 2
    with pytest.warns(UserWarning, match=r"blank in every feature \(2\)"):
        joblib.load(saved / "model.joblib").predict(pd.read_csv(path))
    TABLE.reindex([500, 501]).to_csv(path)
    assert "every row is blank" in run("predict", saved, path, "--header")[2]


@pytest.mark.parametrize("writer", ["csv", "xlsx"])
def test_predict_gives_back_cells_and_labels_as_they_were_written(run, tmp_path, writer):
    table = TABLE[["a", "b"]].map("{:.2f}".format).assign(zone=["01", "02", "10"] * 40)
    WRITERS[writer](table.assign(kind=["01", "1"] * 60), path := tmp_path / "a")
    assert run("compare", path, "--save", tmp_path / "out")[0] == 0
    table.insert(0, "", "007")
    table.insert(2, "notes", "")
    WRITERS[writer](table, path)
    header, *rows = csv.reader(io.StringIO(run("predict", tmp_path / "out", path)[1]))
    assert header == [*table, "predicted"] and {row.pop() for row in rows} == {"01", "1"}
    assert rows == table.to_numpy().tolist()


def test_what_the_file_declares_holds_for_the_command(run, tmp_path):
    head = ["note string", "day date yyyy", "a real", "class {0,1}"]
    rows = [f"n{k % 7},{1900 + k // 2},{a},{k % 2}" for k, a in enumerate(TABLE["a"])]
    lines = [*(f"@attribute {line}" for line in head), "@data", *rows]
    (path := tmp_path / "a.arff").write_text("\n".join(lines))
    assert "--time day" in run("compare", path)[2]
    assert "(excluded by the file): 'note'" in run("compare", path, "--time", "day")[1]


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "continental": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "xlsx": lambda table, path: table.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.filterwarnings("ignore:Column .d. is blank")
def test_predict_gives_the_models_classes_beside_the_rows(saved, run, tmp_path, writer):
    new = TABLE[TABLE["region"] != "=coast"].iloc[:, ::-1].assign(ref="007")
    WRITERS[writer](new.rename(columns={"a": "A"}), path := tmp_path / "new.xlsx")
    status, text, error = run("predict", saved, path)
    written = pd.read_csv(io.StringIO(text), dtype=str)
    assert (status, written.shape[1], set(written["ref"])) == (0, 8, {"007"})
    [warning] = error.splitlines()
    assert f"'d' is blank in {new['d'].isna().sum()} of {len(new)} rows" in warning
    expected = joblib.load(saved / "model.joblib").predict(new)
    assert written["predicted"].str.lstrip("'").tolist() == expected.tolist()


def test_cells_stay_text_in_a_spreadsheet_and_no_file_is_overwritten(saved, run, tmp_path):
    risky = ["=HYPERLINK(1)", "+SUM(A1)", "-2+3", "@cmd"]
    TABLE.assign(**{"=note": risky * 30, "predicted": -1.5}).to_csv(path := tmp_path / "new.csv")
    assert (
        run("predict", saved / "model.joblib", path, "--save", out := tmp_path / "out.csv")[0] == 0
    )
    written = pd.read_csv(out)
    assert written["'=note"][:4].tolist() == [f"'{cell}" for cell in risky]
    assert set(written["predicted_again"]) == {"'=1+1", "nö"} and set(written["predicted"]) == {
        -1.5
    }
    assert "end in .csv" in run("predict", saved, path, "--save", tmp_path / "out.xlsx")[2]
    before = path.read_bytes()
    assert (
        "exists" in run("predict", saved, path, "--save", path)[2] and path.read_bytes() == before
    )


@pytest.mark.parametrize(
    ("change", "status", "remark"),
    [
        (lambda table: table[1:2], 0, ""),
        (lambda table: table.assign(d=None), 0, "'d' is blank"),
        (lambda table: table.assign(e=table["e"] * 1000), 0, "'e' has values such as"),
        (lambda table: table.assign(e=VISITS), 1, "line 2, column 'e': '2024-01-01' is a date"),
        (lambda table: table.assign(region=VISITS), 1, "column 'region': it holds dates"),
        (lambda table: table.drop(columns="b"), 1, "lacks the columns ['b']"),
    ],
)
def test_predict_names_a_column_that_is_amiss(saved, run, tmp_path, change, status, remark):
    change(TABLE).to_csv(path := tmp_path / "new.csv", index=False)
    got, text, error = run("predict", saved, path)
    assert got == status and remark in error and bool(text) == (status == 0)
    assert bool(error) == bool(remark)


def test_predict_names_the_versions_that_saved_the_model(saved, run, tmp_path):
    old, rows = shutil.copytree(saved, tmp_path / "old"), saved.parent / "a.csv"
    versions = json.loads((old / "versions.json").read_text())
    (old / "versions.json").write_text(json.dumps(versions | {"pandas": "1.0.0"}))
    status, _, error = run("predict", old, rows)
    assert status == 0 and f"pandas 1.0.0 (this is {pd.__version__})" in error
    (old / "model.joblib").write_bytes(b"cpandas.core.gone\nIndex\n.")
    status, _, error = run("predict", old, rows)
    assert status == 1 and "saved with pandas 1.0.0" in error
    assert "no model at" in run("predict", tmp_path, rows)[2]
    assert "cannot be used" in run("predict", rows, rows)[2]


def test_a_model_that_release_0_3_0_saved_predicts_as_it_did(run):
    skip_if_older("0.3.0", ["pandas", "scikit-learn"])
    folder = FROZEN / "0.3.0" / "compared"
    status, text, error = run("predict", folder, folder / "wines.csv")
    [warning] = error.splitlines()
    assert status == 0 and "'b' is blank in 6 of 60 rows" in warning
    expected = pd.read_csv(folder / "predicted.csv")["predicted"]
    assert pd.read_csv(io.StringIO(text))["predicted"].equals(expected)
