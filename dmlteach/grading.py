"""What a course's ``nbgrader_config.py`` imports. Lecturers' folders name this path for good."""

from traitlets.config import Config

__all__ = ["configure"]


def configure(c: Config) -> None:
    """Set up nbgrader, in its configuration ``c``, to survive what students do to notebooks."""
    from nbgrader import preprocessors
    from nbgrader.converters import Autograde

    from dmlteach._course import execute, feedback, ledger, restore, submission

    c.Autograde.pre_convert_hook = submission.expect_released_names
    c.Autograde.exporter_class = submission.SubmissionExporter
    usual = Autograde()
    c.Autograde.sanitize_preprocessors = [restore.RestoreCells, *usual.sanitize_preprocessors]
    ours = {
        preprocessors.Execute: execute.ExecuteToTheEnd,
        preprocessors.SaveAutoGrades: ledger.SaveForReview,
    }
    c.Autograde.autograde_preprocessors = [ours.get(s, s) for s in usual.autograde_preprocessors]
    c.GenerateFeedback.exporter_class = feedback.FeedbackExporter
    # Otherwise nbgrader keeps the old variant, or a page with an old mark, and reports success.
    c.GenerateAssignment.force = c.GenerateFeedback.force = True
