"""The manual's lab, from release to upload: each command prints what the page shows."""

from dmlteach._course.layout import lay_out_course
from tests.course.grading.test_export import as_csv, worksheet
from tests.support import manual
from tests.support.courses import as_bytes, feedback, filled_in, mark_by_hand, model_answers, zipped
from tests.support.lab_cells import points
from tests.support.toy_course import dmlteach, moodle

CLASS = {17: "Ada Example", 18: "Bo Sample", 19: "Cy Specimen", 20: "Di Instance"}


def test_the_manuals_output_is_real(tmp_path, capsys):
    lay_out_course(course := tmp_path / "my-course")
    steps = [step for _, block in manual.blocks("marking") for step in manual.commands(block)]
    for arguments, shown in steps:
        if arguments[0] == "collect":
            work = as_bytes(filled_in(course, "lab1", model_answers(1)))
            for name, numbers in [("friday.zip", (17, 18)), ("monday.zip", (17, 18, 19))]:
                zipped(tmp_path / name, {moodle(CLASS[n], n): work for n in numbers})
        if arguments[0] == "export":
            for n in (17, 18):
                mark_by_hand(course, CLASS[n], "lab1", dict.fromkeys(points(1, "written"), 2))
            (tmp_path / "Grades.csv").write_bytes(as_csv(worksheet(CLASS, maximum=100)))
        dmlteach(course, *arguments)
        assert capsys.readouterr().out == shown
    assert "<summary>Test your answer" in feedback(course, CLASS[17], "lab1")  # the lab's own HTML
    assert steps[-1][0][0] == "export"
    assert (course / "export/lab1/marks.csv").read_text().count(",90.00,") == 2
