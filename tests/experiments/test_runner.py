"""Tasks, their store, and the three ways to run them."""

import errno
import itertools
import json
import os
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from dmlteach._support import threads
from dmlteach.experiments import _clock, _runner, _store, run_table2
from dmlteach.experiments._clock import cpu_seconds
from dmlteach.experiments._runner import Task, run_tasks
from dmlteach.experiments._store import TaskStore


def squares(calls, n=4, fail_at=None, error=ValueError("no luck")):  # noqa: B008
    def square(task):
        calls.append(task["x"])
        if task["x"] == fail_at:
            raise error
        return {"square": task["x"] ** 2}

    return [Task(square, {"x": x}) for x in range(n)]


def test_a_second_run_resumes_and_fresh_does_not(tmp_path):
    calls = []
    first = run_tasks(squares(calls), cache=tmp_path)
    assert [row["square"] for row in first] == [0, 1, 4, 9]
    assert run_tasks(squares(calls, n=5), cache=tmp_path)[:4] == first
    assert calls == [0, 1, 2, 3, 4]
    run_tasks(squares(calls, n=2), cache=tmp_path, fresh=True)
    assert calls[5:] == [0, 1]


def test_a_failure_ends_nothing_and_is_tried_again(tmp_path):
    rows = run_tasks(squares([], fail_at=1), cache=tmp_path)
    assert [row.get("square") for row in rows] == [0, None, 4, 9]
    assert rows[1]["error"] == "ValueError: no luck"
    run_tasks(squares(calls := []), cache=tmp_path)
    assert calls == [1]


def test_ctrl_c_keeps_what_had_finished(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_tasks(squares([], fail_at=2, error=KeyboardInterrupt()), cache=tmp_path)
    run_tasks(squares(calls := []), cache=tmp_path)
    assert calls == [2, 3]


def test_a_killed_run_keeps_what_had_finished(tmp_path):
    script = """
import os, sys
from dmlteach.experiments._runner import Task, run_tasks
def square(task):
    return os._exit(9) if task["x"] == 3 else {"square": task["x"] ** 2}
run_tasks([Task(square, {"x": x}) for x in range(4)], cache=sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    rows = run_tasks(squares(calls := []), cache=tmp_path)
    assert calls == [3]
    assert [row["square"] for row in rows] == [0, 1, 4, 9]


@pytest.mark.slow
def test_a_worker_that_dies_fails_only_its_own_task():
    def square(task):
        return os._exit(1) if task["x"] == 1 else {"square": task["x"] ** 2}

    rows = run_tasks([Task(square, {"x": x}) for x in range(3)], jobs=2)
    assert [row.get("square") for row in rows] == [0, None, 4]
    assert "died" in rows[1]["error"]


def test_a_task_has_one_thread_and_its_warning_is_recorded():
    def task(_):
        warnings.warn("look here", UserWarning, stacklevel=1)
        return {"threads": max(pool["num_threads"] for pool in threadpool_info())}

    with _runner.threadpool_limits(2), warnings.catch_warnings():
        warnings.simplefilter("error")
        (row,) = run_tasks([Task(task, {})])
    assert (row["threads"], row["warning"]) == (1, "look here")


def test_a_task_has_one_thread_where_no_blas_can_be_seen(monkeypatch):
    none = threads._blas().select(user_api="none")
    monkeypatch.setattr(threads, "_blas", lambda: none)
    monkeypatch.setattr(threads, "_n_cpus", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def task(_):
        with threads.own_threads() as n_threads:
            return {"threads": n_threads}

    assert (task({})["threads"], run_tasks([Task(task, {})])[0]["threads"]) == (8, 1)


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "outc', b"[1]", b"7", b"\xff\xfe\x00"])
def test_a_damaged_file_is_not_trusted(tmp_path, damage):
    store = TaskStore(tmp_path)
    store.save({"x": 1}, {"square": 1})
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage)
    assert store.load({"x": 1}) is None


@pytest.mark.parametrize(("name", "value"), [("_VALID_SINCE", "99"), ("_FORMAT", 99)])
def test_another_version_or_format_starts_afresh(tmp_path, monkeypatch, name, value):
    TaskStore(tmp_path).save({"x": 1}, {"square": 1})
    assert TaskStore(tmp_path).load({"x": 1}) == {"square": 1}
    monkeypatch.setattr(_store, name, value)
    assert TaskStore(tmp_path).load({"x": 1}) is None


def test_a_write_that_breaks_off_says_where_and_leaves_the_old_outcome(tmp_path, monkeypatch):
    store, write = TaskStore(tmp_path), Path.write_bytes
    store.save({"x": 1}, {"square": 1})

    def write_half(path, content):
        write(path, content[:9])
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match=r"Cannot write .*task-\w+.json: No space left. Choose"):
        store.save({"x": 1}, {"square": 2})
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text(encoding="utf-8"))["outcome"] == {"square": 1}


records = st.dictionaries(st.text(max_size=2), st.text(max_size=5) | st.floats(-1e9, 1e9))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(records, records)
def test_the_store_returns_what_it_was_given(tmp_path_factory, task, outcome):
    store = TaskStore(tmp_path_factory.mktemp("tasks"))
    store.save(task, outcome)
    assert store.load(dict(reversed(task.items()))) == outcome
    assert store.load(task | {"another setting": 1}) is None


def test_a_cache_that_is_a_file_is_refused_before_any_work(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(OSError, match="it is a file"):
        run_tasks(squares(calls := []), cache=tmp_path / "notes")
    assert calls == []


@pytest.mark.parametrize("how", [{"jobs": 0}, {"jobs": 1.5}, {"jobs": 2, "scheduler": "unused"}])
def test_bad_jobs_are_refused(how):
    with pytest.raises(ValueError, match="jobs"):
        run_tasks([], **how)


def test_the_clock_stands_still_while_numba_compiles(monkeypatch):
    event = pytest.importorskip("numba.core.event")
    import numba

    now = [0.0]
    monkeypatch.setattr(_clock, "_clock", lambda: lambda: now[0])

    class SlowCompiler(event.Listener):
        def on_start(self, event):
            now[0] += 100

        on_end = on_start

    started = cpu_seconds()
    with event.install_listener("numba:compile", SlowCompiler()):
        assert threads.interruptibly(lambda: numba.njit(lambda n: n + 1)(4)) == 5
    now[0] += 3
    assert now[0] > 200
    assert cpu_seconds() - started == pytest.approx(3)


@pytest.mark.parametrize(("tick", "chosen"), [(1 / 64, "perf_counter"), (1e-6, "process_time")])
def test_a_cpu_clock_too_coarse_for_a_small_fit_is_not_used(tick, chosen, monkeypatch):
    readings = itertools.count()
    monkeypatch.setattr(time, "process_time", lambda: tick * (next(readings) // 5))
    assert _clock._clock.__wrapped__() is getattr(time, chosen)


@pytest.mark.slow
def test_tasks_are_run_and_timed_without_numba():
    script = """
import sys
from importlib import metadata
sys.modules["numba"], version = None, metadata.version
metadata.version = lambda name: version("not-installed" if name == "numba" else name)
from dmlteach.experiments import run_table2
table = run_table2(["wine"], ["TPDML"], quick=True)
assert (table.tasks["error"] == "").all() and (table.tasks["seconds"] > 0).all(), table
assert "scipy" in table.machines[0] and "numba" not in table.machines[0]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_cores_and_a_cluster_give_the_serial_accuracies(tmp_path):
    distributed = pytest.importorskip("distributed")

    def run(**how):
        tasks = run_table2(["wine"], ["Euclidean", "TPDML"], quick=True, **how).tasks
        assert (tasks["error"] == "").all()
        return tasks.drop(columns=["fit_seconds", "seconds"])

    serial = run()
    assert run(jobs=2).equals(serial)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        cluster.get_client() as client,
    ):
        assert run(scheduler=cluster.scheduler_address).equals(serial)
        n_done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(n_done) == 2
    assert sum(n_done.values()) >= len(serial)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(_runner, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(OSError, match=f"No Dask scheduler answers at '{address}'"):
            run_tasks([], scheduler=address)


def test_a_cluster_without_workers_or_the_package_is_refused():
    from unittest.mock import Mock

    with pytest.raises(OSError, match="no workers"):
        _runner._check_cluster(Mock(**{"wait_for_workers.side_effect": TimeoutError}))
    with pytest.raises(ImportError, match="lab-3 has none"):
        _runner._check_cluster(Mock(**{"run.return_value": {"lab-3": "none"}}))


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match="pip install distributed"):
        run_tasks([], scheduler="unused")
