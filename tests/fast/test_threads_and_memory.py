"""We take only the threads and memory that we were given, whatever the BLAS and the container."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import threadpoolctl

from dmlteach._support import memory, threads
from dmlteach._support.threads import interruptibly, map_blocks, own_threads
from tests.support import ROOT


class FakeBlas(threading.local):
    """A library with a limit for each thread, as MKL has."""

    filepath, prefix, user_api, num_threads = "fake", "fake", "blas", 64

    def info(self, *_, **__):
        return {"filepath": self.filepath, "user_api": "blas", "num_threads": self.num_threads}

    def set_num_threads(self, n):
        self.num_threads = n


@pytest.fixture
def machine(monkeypatch):
    def pretend(libraries, n_cpus):
        controller = threadpoolctl.ThreadpoolController._from_controllers(libraries)
        monkeypatch.setattr(threads, "_blas", lambda: controller)
        monkeypatch.setattr(threads, "_n_cpus", lambda: n_cpus)

    return pretend


def blas_threads():
    return {library.num_threads for library in threads._blas().lib_controllers}


@pytest.fixture(params=["the real BLAS", "a limit for each thread"])
def threaded_blas(request, machine):
    """The number of threads of a BLAS that has several."""
    if request.param != "the real BLAS":
        machine([FakeBlas()], n_cpus=64)
    limiter = threads._blas().limit(limits=2 if request.param == "the real BLAS" else None)
    with threads._blas().limit():  # leaving this block gives up the right to set OpenBLAS's limit
        before = blas_threads()
    if before in ({1}, set()):
        pytest.skip("this BLAS cannot be given two threads")
    yield before
    limiter.restore_original_limits()


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_fits_that_overlap_in_threads_leave_blas_as_it_was(threaded_blas, first_to_end):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        fits = [(one, own_threads()), (other, own_threads())]
        before = [thread.submit(blas_threads).result() for thread, _ in fits]
        for thread, fit in fits:
            thread.submit(fit.__enter__).result()
            assert thread.submit(blas_threads).result() == {1}
        for thread, fit in (fits[first_to_end], fits[1 - first_to_end]):
            thread.submit(fit.__exit__, None, None, None).result()
        assert [thread.submit(blas_threads).result() for thread, _ in fits] == before
    assert blas_threads() == threaded_blas


def test_every_worker_has_blas_on_one_thread(threaded_blas):
    assert map_blocks(lambda rows: blas_threads(), 4, 1) == [{1}] * 4
    assert blas_threads() == threaded_blas


@pytest.mark.parametrize(
    ("libraries", "variable", "n_cpus", "expected"),
    [
        ([FakeBlas()], "", 128, 64),
        ([FakeBlas()], "", 1, 1),  # OpenBLAS counts the host's cores, not the quota
        ([], "1", 8, 1),  # as with Accelerate
        ([], "3,2", 8, 3),
        ([], "16", 8, 8),
        ([], "", 8, 8),
        ([], "all", 8, 8),
    ],
)
def test_the_number_of_threads_is_the_seats(
    libraries, variable, n_cpus, expected, machine, monkeypatch
):
    machine(libraries, n_cpus)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)

    def nested():
        with own_threads() as n_threads:
            return n_threads

    with own_threads() as n_threads:
        assert (n_threads, nested(), interruptibly(nested)) == (expected,) * 3
    workers = set(map_blocks(lambda rows: threading.current_thread(), 4, 1))
    assert (workers == {threading.current_thread()}) == (expected == 1)


def test_the_quota_of_cpus_comes_from_joblib():
    script = "from dmlteach._support.threads import own_threads; print(own_threads().__enter__())"
    seat = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=os.environ | seat)) == 1


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": "200000000\n"}),
        ("0::/hub/ann", {"hub/ann/memory.max": "200000000\n", "hub/memory.max": "900000000\n"}),
        ("0::/hub/ann", {"hub/ann/memory.max": "max\n", "hub/memory.max": "200000000\n"}),
        ("5:cpu,cpuacct:/\n4:memory:/ann\n0::/", {"memory/ann/memory.limit_in_bytes": "200000000"}),
        # A container sees the host's name for its group, and that group as the root.
        ("4:memory:/docker/1f", {"memory/memory.limit_in_bytes": "200000000"}),
    ],
)
def test_work_beyond_a_control_groups_memory_is_refused(groups, limits, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    memory.require_memory(3e8, "Without groups, this", "")
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{n}": x for n, x in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    memory.require_memory(1.9e8, "This", "")
    with pytest.raises(MemoryError, match=r"This needs about 0.3 GB.* 0.2 GB. Do less."):
        memory.require_memory(3e8, "This", "Do less.")


@pytest.mark.slow
def test_the_tests_hear_ctrl_c_though_they_were_started_deaf_to_it():
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import tests.conftest\n"
        "try: signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt: print('heard')"
    )
    said = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)
    assert said.strip() == b"heard"
    assert signal.getsignal(signal.SIGINT) != signal.SIG_IGN
