"""What a call does to the process that makes it."""

import ctypes
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal


@pytest.fixture
def script(sieve, root, tmp_path):
    """Runs Python in a process of its own, which has `spikesieve` and `waveforms`."""

    def run_script(text):
        head = f"""
            import logging, os, resource, signal, sys, threading
            import numpy as np, spikesieve
            logging.disable()
            waveforms = np.load({str(root / "data/tetrode/waveforms.npy")!r})
        """
        process = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(head) + textwrap.dedent(text)],
            env=os.environ | {"PYTHONPATH": str(Path(sieve.__file__).parents[1])},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (process.returncode, process.stderr) == (0, "")

    return run_script


def test_ctrl_c_stops_a_sort(script):
    """The sort would take days. That the timer's thread runs shows that the GIL is free."""
    script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        endless = np.broadcast_to(np.int16(0), (10**13, 1))
        try:
            spikesieve.sort(endless, {"input.kind": "recording"}, sample_rate=25000, output="out")
            raise AssertionError("it finished")
        except KeyboardInterrupt:
            assert os.listdir() == []
        assert len(spikesieve.sort(waveforms).units) == 5
    """)


def test_signals_are_left_as_they_were_and_a_fork_can_sort(script):
    script("""
        def caught():
            status = open("/proc/self/status").read()
            return int(status.split("SigCgt:")[1].split()[0], 16) & 0x7FFFFFFF

        before, settings = caught(), {"compute.threads": 2}
        spikesieve.sort(waveforms, settings, output="out")
        assert caught() == before
        assert "spikeinterface" not in sys.modules
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(len(spikesieve.sort(waveforms, settings).units))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 5
    """)


def test_a_thread_can_sort_after_the_main_one_has_ended(script, tmp_path):
    script("""
        def late():
            threading.main_thread().join()
            spikesieve.sort(waveforms, output="out")

        threading.Thread(target=late).start()
    """)
    assert (tmp_path / "out/labels.npy").exists()


def test_an_array_is_not_copied(script):
    script("""
        repeated = np.broadcast_to(waveforms[0].astype(float), (200000, 4, 32))
        spikesieve.sort(waveforms, {"pca.components": 2, "cluster.k": 1}, output="out")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        spikesieve.sort(repeated, {"compute.threads": 1}, model="out")
        grown = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        assert grown < repeated.nbytes / 8, grown
    """)


def test_threads_sort_at_once_and_blas_gets_its_threads_back(sieve, root):
    waveforms = np.load(root / "data/tetrode/waveforms.npy")
    blas = ctypes.CDLL(sieve._library.library._name)
    before = blas.openblas_get_num_threads()
    blas.openblas_set_num_threads(2)
    try:
        with ThreadPoolExecutor(2) as pool:
            one, other = pool.map(sieve.sort, [waveforms] * 2)
        assert blas.openblas_get_num_threads() == 2
    finally:
        blas.openblas_set_num_threads(before)
    assert_array_equal(one.group.features, other.group.features)
    assert_array_equal(one.labels, other.labels)


def test_the_sorter_is_added_when_spikeinterface_comes_first(script):
    """The tests of run_sorter import the two in the other order."""
    script("""
        assert "spikeinterface" not in sys.modules
        sys.meta_path.pop(0)
        for name in [name for name in sys.modules if name.startswith("spikesieve")]:
            del sys.modules[name]
        from spikeinterface.sorters import available_sorters
        assert "spikesieve" not in available_sorters()
        import spikesieve
        assert "spikesieve" in available_sorters()
    """)
