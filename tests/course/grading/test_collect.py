"""From a platform's download to submitted/."""

import os
import shutil
import zipfile

import pytest

from dmlteach._course import download
from dmlteach._course.download import Sender, uploads
from tests.support.courses import as_bytes, contents, filled_in, mark_by_hand, sheet
from tests.support.toy_course import RIGHT, dmlteach

ADA = Sender("Ada Lovelace", "17", "Moodle")


@pytest.mark.parametrize(
    ("path", "sender", "name"),
    [
        ("Ada Lovelace_17_assignsubmission_file/a.ipynb", ADA, "a.ipynb"),
        ("all/Ada Lovelace_17_assignsubmission_file_/x/a.ipynb", ADA, "x/a.ipynb"),
        ("Ada Lovelace_17_assignsubmission_file_a_1_2_b.ipynb", ADA, "a_1_2_b.ipynb"),
        ("lovelaceada_17_905_a_1_2_b.ipynb", ("lovelaceada", "17", "Canvas"), "a_1_2_b.ipynb"),
        ("team2_LATE_17_905_a.ipynb", ("team2", "17", "Canvas"), "a.ipynb"),
        ("anon_Xy3z_905_a.ipynb", ("anonymous", "anon_Xy3z", "Canvas"), "a.ipynb"),
        ("LATE_anon_Xy3z_905_a.ipynb", ("anonymous", "anon_Xy3z", "Canvas"), "a.ipynb"),
        ("all/Lab1_Zoe\u0308 (2).ipynb", ("Zoë", "", ""), "Lab1_Zoë (2).ipynb"),
        ("s-1.ipynb", ("s-1", "", ""), "s-1.ipynb"),
    ],
)
def test_each_layout_gives_the_sender_and_the_files_own_name(path, sender, name):
    assert uploads([path], ["lab1"])[path][:2] == (sender, name)


@pytest.mark.parametrize(
    "form",
    ["{}_2027_01_15", "{}_15_1_2027", "2027_01_15_{}", "{}_20270115_1530_lab", "lab_6_1001_{}"],
)
def test_a_date_or_a_labs_number_is_no_platforms_id(form):
    path = form.format("ada") + ".ipynb"
    assert uploads([path], [])[path].sender == (form.format("ada"), "", "")


def test_lone_files_that_only_look_like_canvass_stay_apart(toy, tmp_path):
    for name in ("ada", "bo"):
        dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", {f"{name}_3_1_a.ipynb": name}))
    assert sorted(path.read_text() for path in toy.glob("submitted/*/toy/*.ipynb")) == ["ada", "bo"]


def zipped(path, files, day=1):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2026, 1, day, 0, 0, 0)), content)
    return str(path)


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_moodles_namesakes_stay_apart_through_to_the_sheet(toy, tmp_path, capsys, is_unpacked):
    right, blank = (as_bytes(filled_in(toy, "toy", answers)) for answers in (RIGHT, {}))
    files = {
        "Li Wei_11_assignsubmission_file/mine.ipynb": right,
        "Li Wei_12_assignsubmission_file/mine.ipynb": blank,
        "=Łucja_13_assignsubmission_file/toy.ipynb": blank,
        "=Łucja_13_assignsubmission_file/timestamp.txt": b"2001-01-01 00:00",
        "list.csv": b"",
    }
    source = zipped(tmp_path / "all.zip", files)
    if is_unpacked:
        zipfile.ZipFile(source).extractall(source := str(tmp_path / "all"))
    before = {
        path: content for path, content in contents(tmp_path).items() if toy not in path.parents
    }
    assert dmlteach(toy, "collect", "toy", source) == 1
    assert capsys.readouterr().out.count("NOT PLACED") == 2
    assert dmlteach(toy, "grade", "toy") == 0
    columns = "name", "platform_id", "score", "timestamp", "attention"
    assert [tuple(map(row.get, columns)) for row in sheet(toy, "toy").values()] == [
        ("'=Łucja", "13", "0.0", "", ""),
        ("Li Wei", "11", "4.0", "", ""),
        ("Li Wei", "12", "0.0", "", ""),
    ]
    assert before == {
        p: content for p, content in contents(tmp_path).items() if toy not in p.parents
    }


@pytest.mark.parametrize(
    "names",
    [
        ["ada_7_100_a.ipynb", "ada_LATE_7_200_a-1.ipynb"],
        2 * ["Ada_7_assignsubmission_file/a.ipynb"],
        ["ada.ipynb", "Ada (1).ipynb"],
    ],
)
@pytest.mark.parametrize("order", [(0, 1, 1), (1, 0, 0), (0, 1, 0)])
def test_the_latest_attempt_is_taken_in_any_order_and_none_is_lost(toy, tmp_path, names, order):
    for n in order:
        dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", {names[n]: str(n)}, 1 + n))
    assert [path.read_text() for path in toy.glob("submitted/*/toy/*.ipynb")] == ["1"]
    assert [path.read_text() for path in toy.glob("earlier/*/toy/*/*.ipynb")] == ["0"]


def test_on_canvas_a_student_can_go_back_to_an_earlier_attempt(toy, tmp_path):
    for number, text in enumerate(["first", "second", "first"], 1):
        attempt = zipped(tmp_path / "a.zip", {f"ada_7_{number}_a.ipynb": text})
        assert dmlteach(toy, "collect", "toy", attempt) == 0
        assert [path.read_text() for path in toy.glob("submitted/*/toy/*.ipynb")] == [text]


def test_a_renamed_student_is_found_again_and_late_work_gets_its_time(toy, tmp_path):
    work = as_bytes(filled_in(toy, "toy", RIGHT))
    dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", {"ada_7_1_a.ipynb": b"{}"}))
    assert dmlteach(toy, "rename", "ada_7", "al123") == 0
    late = zipped(tmp_path / "b.zip", {"ada_LATE_7_2_a.ipynb": work})
    assert dmlteach(toy, "collect", "toy", late) == dmlteach(toy, "grade", "toy") == 0
    assert "Canvas calls it late" in sheet(toy, "toy")["al123"]["attention"]
    dmlteach(toy, "collect", "toy", late, "--received", "2027-01-16 17:00 +0100")
    dmlteach(toy, "due", "toy", "2027-01-15 16:00")
    assert sheet(toy, "toy")["al123"]["attention"] == "late by 1 day, 0:00:00"


def test_nothing_is_written_outside_the_students_folder(toy, tmp_path):
    names = ["A_1_assignsubmission_file/../../../x.ipynb", "/B_2_assignsubmission_file//y:z.ipynb"]
    source = zipped(tmp_path / "a.zip", dict.fromkeys(names, b"{}"))
    before = contents(tmp_path)
    assert dmlteach(toy, "collect", "toy", source) == 1
    assert {path.parent for path in contents(tmp_path).keys() - before} == {toy / "submitted/B/toy"}


def test_what_is_too_large_or_no_archive_is_refused_whole(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    source = zipped(tmp_path / "a.zip", {"ada.ipynb": b"{}", "bo.ipynb": b" " * 100})
    assert dmlteach(toy, "collect", "toy", source) == 1 and "limit" in capsys.readouterr().err
    (tmp_path / "a.zip").write_bytes(b"<html>")
    assert dmlteach(toy, "collect", "toy", source) == 1 and "again" in capsys.readouterr().err
    assert not (toy / "submitted").exists()


def test_names_that_would_share_a_folder_or_hide_it_all_get_their_own(toy, tmp_path):
    work, names = as_bytes(filled_in(toy, "toy", RIGHT)), ["Sam Jr.", "Sam Jr", ". Ma", ".Bo"]
    files = {f"{name}_{k}_assignsubmission_file/a.ipynb": work for k, name in enumerate(names)}
    files["._Sam Jr_1_assignsubmission_file_a.ipynb"] = b"what a Mac adds"
    assert dmlteach(toy, "collect", "toy", zipped(tmp_path / "all.zip", files)) == 0
    assert sorted(sheet(toy, "toy")) == ["Bo", "Ma", "Sam Jr_0", "Sam Jr_1"]
    with open(toy / "nbgrader_config.py", "a") as config:
        config.write('c.CourseDirectory.student_id_exclude = "Bo, Sam Jr_0"\n')
    assert dmlteach(toy, "due", "toy", "none") == 0
    assert sorted(sheet(toy, "toy")) == ["Ma", "Sam Jr_1"]


def test_a_withdrawn_students_marks_go_to_no_namesake(toy, tmp_path, capsys):
    def collect(number, answers):
        files = {
            f"Jo_{number}_assignsubmission_file/a.ipynb": as_bytes(filled_in(toy, "toy", answers))
        }
        assert dmlteach(toy, "collect", "toy", zipped(tmp_path / "all.zip", files)) == 0
        assert dmlteach(toy, "grade", "toy") == 0
        return {id: row["score"] for id, row in sheet(toy, "toy").items()}

    collect(2, RIGHT)
    mark_by_hand(toy, "Jo", "toy", {"why": 3})
    shutil.rmtree(toy / "submitted" / "Jo")
    assert collect(3, {}) == {"Jo": "", "Jo_3": "0.0"}
    assert collect(2, RIGHT) == {"Jo": "7.0", "Jo_3": "0.0"}
    assert "Jo was withdrawn, and is back" in capsys.readouterr().out

    mark_by_hand(toy, "Jo", "toy", {"why": 4})  # as if the question had once been worth more
    assert dmlteach(toy, "grade", "toy") == 1 and not sheet(toy, "toy")["Jo"]["score"]


def test_a_match_by_name_is_flagged_once_a_namesake_appears(toy, tmp_path):
    (toy / "submitted/Jo/earlier-lab").mkdir(parents=True)
    work = as_bytes(filled_in(toy, "toy", RIGHT))
    for numbers in ([13], [12, 13]):
        files = {f"Jo_{number}_assignsubmission_file/a.ipynb": work for number in numbers}
        dmlteach(toy, "collect", "toy", zipped(tmp_path / "all.zip", files))
        dmlteach(toy, "grade", "toy")
        assert ("Jo_12 shares" in sheet(toy, "toy")["Jo"]["attention"]) == (12 in numbers)


def test_canvass_late_is_flagged_against_a_time_that_is_not(toy, tmp_path):
    files = {"ada_LATE_7_2_a.ipynb": as_bytes(filled_in(toy, "toy", RIGHT))}
    dmlteach(toy, "due", "toy", deadline := "2027-01-15 16:00")
    dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", files), "--received", deadline)
    dmlteach(toy, "grade", "toy")
    assert "Canvas calls it late" in sheet(toy, "toy")["ada_7"]["attention"]


def test_a_renamed_files_name_gives_nobody_elses_work_to_that_student(toy, tmp_path):
    def collect(content, day):
        dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", {"mine.ipynb": content}, day))
        return {p.parent.parent.name: p.read_text() for p in toy.glob("submitted/*/toy/*.ipynb")}

    collect("Cy's", 1)
    assert dmlteach(toy, "rename", "mine", "cy") == 0
    assert collect("Cy's", 2) == {"cy": "Cy's"}
    assert collect("Di's", 3) == {"cy": "Cy's", "mine": "Di's"}
    assert uploads(["Untitled2.ipynb"], []) == {}


@pytest.mark.parametrize("by_hand", [False, True])
def test_work_that_came_by_email_outlasts_a_fresh_download_of_the_old(toy, tmp_path, by_hand):
    def collect(name, text, day):
        dmlteach(toy, "collect", "toy", zipped(tmp_path / "a.zip", {name: text}, day))
        return [(p.parts[-3], p.read_text()) for p in toy.glob("submitted/*/toy/*.ipynb")]

    collect(moodle := "Ada_7_assignsubmission_file/a.ipynb", "old", 1)
    dmlteach(toy, "rename", "Ada", "s1")
    if by_hand:
        (path := toy / "submitted/s1/toy/toy.ipynb").write_text("new")
        os.utime(path, (0, 0))
    else:
        collect("s1.ipynb", "new", 2)
    assert collect(moodle, "old", 3) == [("s1", "new")]
    assert collect(moodle, "newest", 4) == [("s1", "newest")]
