"""Mark notebooks and write their pages on all the machine's cores, a student to a process."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path

import psutil
from joblib import Parallel, cpu_count, delayed
from nbgrader.api import Gradebook
from nbgrader.converters import Autograde, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from tqdm import tqdm

from dmlteach._course import feedback
from dmlteach._course.course import convert, open_course
from dmlteach._course.submission import folder, notebooks
from dmlteach._support.writing import write_whole

Task = tuple[str, str]  # a lab and a student
Step = Callable[[CourseDirectory, str, str], bool]


def mark(course: CourseDirectory, lab: str, student: str) -> bool:
    released = notebooks(folder(course, "release", lab))
    return convert(Autograde, course, [folder(course, "submitted", lab, student)], released)


def write_page(course: CourseDirectory, lab: str, student: str) -> bool:
    released = notebooks(folder(course, "release", lab))
    with Gradebook(course.db_url, course.course_id) as book:
        shown = feedback.shown(course, book.find_submission(lab, student))
    if not convert(
        GenerateFeedback, course, [folder(course, "autograded", lab, student)], released
    ):
        return False
    return write_whole(folder(course, "feedback", lab, student) / feedback.STAMP, shown.encode())


def run(
    step: Step, course: CourseDirectory, tasks: list[Task], jobs: int | None, title: str
) -> bool:
    """Take a step for each task, and return whether all went well."""
    jobs = jobs or cpu_count()
    failed = tasks
    with tqdm(desc=title, total=len(tasks), unit="notebook", disable=not tasks or None) as bar:
        if min(jobs, len(tasks)) > 1:
            pool = Parallel(jobs, backend="loky", batch_size=1, return_as="generator_unordered")
            calls = (delayed(_in_a_worker)(step, Path.cwd(), os.getpid(), task) for task in tasks)
            failed = []
            try:
                for task, is_done in pool(calls):
                    failed += [] if is_done else [task]
                    bar.update(int(is_done))
            except BrokenExecutor:
                raise OSError(
                    "A marking process was killed, perhaps for want of memory. Nothing is lost. "
                    "Run this again with --jobs 1."
                ) from None
        # Try each failure again alone: on Windows, two kernels may have chosen the same TCP port.
        results = []
        for task in failed:
            results.append(step(course, *task))
            bar.update()
    return all(results)


def _in_a_worker(step: Step, root: Path, parent: int, task: Task) -> tuple[Task, bool]:
    _end_with(parent)
    os.chdir(root)
    return task, step(open_course(), *task)


@functools.cache
def _end_with(parent: int) -> None:
    """Start a thread that ends this worker and its kernels if the command is killed.

    Otherwise the worker would go on writing marks while the next command runs.
    """

    def watch() -> None:
        while os.getppid() == first_parent and psutil.pid_exists(parent):
            time.sleep(0.1)
        for kernel in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                kernel.kill()
        os._exit(1)

    first_parent = os.getppid()
    threading.Thread(target=watch, daemon=True).start()
