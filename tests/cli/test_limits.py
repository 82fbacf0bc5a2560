"""A file that claims more than it holds, or passes a documented limit, is refused at once.

The program runs under caps on its address space and CPU time, which believing the file would break.
"""

import json
import resource
import struct

import numpy as np
import pytest
import rigs
from scipy.io import savemat

SPIKES, TICKS = rigs.make_spikes(6, 4, 32), rigs.make_ticks(6, 1000)
FRAMES, CLOCK = np.zeros((1024, 4), "<i2"), np.arange(1024)
GIB = 1 << 30


@pytest.fixture
def refusal(run, tmp_path):
    """refusal(argument, ...) is what `sort` says. A file of `mapped` bytes gets room besides."""

    def refuse(*arguments, mapped=0, **options):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (GIB + mapped, GIB + mapped))
            resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

        command = ["sort", *arguments, "-o", tmp_path / "out", "-s", "compute.threads=1"]
        one_thread = {"OPENBLAS_NUM_THREADS": "1"}
        process = run(*command, status=None, preexec_fn=cap, env=one_thread, **options)
        assert process.returncode in (1, 2), process.stderr
        assert "out of memory" not in process.stderr
        assert not (tmp_path / "out").exists()
        return process.stderr

    return refuse


def put(path, content, size=None):
    """With a size, the rest of the file is a hole."""
    with open(path, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.truncate(size)
    return path


def patched(path, old, new):
    assert old in path.read_bytes()
    return put(path, path.read_bytes().replace(old, new, 1))


def poked(path, place, layout, value):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, place, value)
    return put(path, content)


def npy(folder, shape):
    header = f"{{'descr':'<f8','fortran_order':False,'shape':{shape}}}".encode()
    return put(folder / "a.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + b"0")


def ntt(folder, **keys):
    return rigs.write_neuralynx(folder / "a.ntt", SPIKES, TICKS, **keys)


def ncs(folder):
    return rigs.write_ncs(folder, FRAMES, 40 * CLOCK)[0]


def axona(folder):
    return rigs.write_axona(folder / "a.1", SPIKES, TICKS)


def nev(folder):
    return rigs.write_nev(folder / "a.nev", SPIKES, TICKS, np.ones(6, int))


def rhd(folder):
    return rigs.write_rhd(folder / "a.rhd", FRAMES, CLOCK)


def klusters(folder):
    path = rigs.write_klusters(folder / "a", 1, SPIKES, TICKS)
    patched(folder / "a.xml", b"<nSamples>32", b"<nSamples>2000000000")
    return path


def open_ephys(folder, stated, listed):
    stream = rigs.stream_entry("Rhythm", ["CH"] * listed) | {"num_channels": stated}
    return put(folder / "structure.oebin", json.dumps({"continuous": [stream]}))


def mat(folder, variables):
    savemat(folder / "a.mat", variables)
    return folder / "a.mat"


def hollow_hdf5(folder):
    import h5py

    rigs.save_hdf5(folder / "a.mat", {"sr": 1})
    with h5py.File(folder / "a.mat", "r+") as file:
        array = file.create_dataset("w", (32, 10**9), "f8", chunks=(32, 64))
        array.attrs.create("MATLAB_class", b"double", dtype="S7")
    return folder / "a.mat"


def many(path, count):
    """A folder with that many links to the file."""
    folder = path.parent / "many"
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}{path.suffix}").hardlink_to(path)
    return folder


CASES = {
    "npy rows": (lambda f: npy(f, (10**15, 32)), "promises 1000000000000000 rows"),
    "npy vector": (lambda f: npy(f, (10**18,)), "promises 8000000000000000000 bytes"),
    "npy columns": (lambda f: npy(f, (1, 2**40, 2**40)), "the limit is 65536"),
    "npy header": (lambda f: put(f / "a.npy", b"\x93NUMPY\2\0\1\0\x10\0", 1 << 21), "header"),
    "text columns": (lambda f: put(f / "a.csv", "1," * 65537), "the limit is 65536"),
    "text line": (lambda f: put(f / "a.csv", "1,2\n" + "1," * (2**21 + 1)), "limit of 4 MiB"),
    "text ragged": (lambda f: put(f / "a.csv", ("1," * 9000 + "\n") * 9 + "1\n" * 10**5), "line"),
    "text titles": (lambda f: put(f / "a.csv", "a\n" * 1000 + "1,2\n"), "near its start"),
    "text digits": (lambda f: put(f / "a.csv", "1,2\n" * 3 + "1," + "1" * 401), "line 4"),
    "ntt record": (lambda f: ntt(f, RecordSize=2**40), "records of 1099511627776 bytes"),
    "ncs samples": (lambda f: poked(ncs(f), 16400, "<I", 2**32 - 1), "number of samples"),
    "ncs channels": (lambda f: many(ncs(f), 4097), "at most 4096 channels"),
    "axona samples": (lambda f: patched(axona(f), b"spike 32", b"spike 1e9"), "1 to 1024"),
    "axona channels": (lambda f: patched(axona(f), b"chans 4", b"chans 17"), "1 to 16"),
    "axona header": (
        lambda f: patched(axona(f), b"Monday", bytes(1 << 16)),
        "its Axona header needs",
    ),
    "nev header": (lambda f: poked(nev(f), 12, "<I", 2**32 - 1), "in 4294967295 bytes"),
    "nev headers": (lambda f: poked(nev(f), 332, "<I", 2**32 - 1), "4294967295 extended"),
    "nev packet": (lambda f: poked(nev(f), 16, "<I", 4097), "packets of 4097 bytes"),
    "nev samples": (lambda f: poked(nev(f), 358, "<H", 65535), "claims 65535 samples"),
    "spk samples": (klusters, "the limit is 65536"),
    "fet columns": (lambda f: put(f / "a.fet.1", "2000000000\n1 2\n"), "from 1 to 65536"),
    "fet ragged": (lambda f: put(f / "a.fet.1", "65536\n" + "1\n" * 10**5), "line 2"),
    "rhd note": (lambda f: poked(rhd(f), 48, "<I", 2**32 - 2), "damaged in its header"),
    "oebin stated": (lambda f: open_ephys(f, 10**9, 4), "as many as its num_channels"),
    "oebin channels": (lambda f: open_ephys(f, 4097, 4097), "1 to 4096 channels"),
    "mat rows": (lambda f: poked(mat(f, {"w": SPIKES}), 160, "<i", 2**31 - 1), "damaged"),
    "mat arrays": (lambda f: mat(f, {f"v{i}": 1 for i in range(4097)}), "the limit is 4096"),
    "mat hollow": (hollow_hdf5, "claims 32000000000 values"),
    "files": (lambda f: many(ntt(f), 16385), "up to 16384 files"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_input(refusal, tmp_path, case):
    make, expected = CASES[case]
    message = refusal(make(tmp_path))
    assert expected in message
    assert str(tmp_path) in message


def test_the_largest_of_each_is_read(run, tmp_path):
    assert "65536" in run("info", put(tmp_path / "a.csv", "1," * 65536)).stdout
    longest = "1,2\n3,4" + " " * (2**22 - 3) + "\n5,6\n"
    assert "3 rows" in run("info", put(tmp_path / "a.csv", longest), timeout=60).stdout


def test_headerless_files(refusal, tmp_path):
    path, bytes_ = put(tmp_path / "a.bin", b"", 2 * GIB), {"input.dtype": "int8"}
    for settings, expected in [
        ({"input.samples": 1}, "holds 2147483648 spikes, and the limit is 2147483647"),
        ({"input.samples": 100000, "input.channels": 4096}, "the limit is 65536"),
        ({"input.format": "raw", "input.channels": 4097}, "from 1 to 4096"),
        ({"input.groups": 32, "input.channels": 32, "input.sample_rate": 3e4}, "the limit is 16"),
    ]:
        assert expected in refusal(path, settings=bytes_ | settings, mapped=2 * GIB)


def test_a_probe(refusal, tmp_path):
    probe = {"si_units": "um", "contact_positions": [[0, 0]] * 16385}
    path = put(tmp_path / "probe.json", json.dumps({"probes": [probe]}))
    assert "up to 16384" in refusal(rhd(tmp_path), settings={"input.probe": path})


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: "#" * (2**26 + 1), "limit of 64 MiB"),
        (lambda: "".join(f"k{i}=1;" for i in range(10**5)), "over 20000 settings"),
        (lambda: "cluster.centers=((" + "1," * 30000 + "1)" + ",()" * 30000 + ")", "row 2"),
        (lambda: "output.export=(" + "phy," * 10**5 + "other)", "not 'other'"),
        (lambda: "input.path=(" + "a," * 16384 + "a)", "up to 16384 files"),
        (lambda: "seed=" + "(" * 10**6, "line 1"),
    ],
)
def test_settings(refusal, tmp_path, make, expected):
    assert expected in refusal("-p", put(tmp_path / "a.prm", make()))


@pytest.fixture(scope="module")
def model(sort):
    return sort(SPIKES, {"cluster.k": 2}).model


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"samples": 2049}, "samples must be a whole number from 1 to 2048"),
        ({"kind": "features", "channels": 1, "samples": 65537}, "from 1 to 65536"),
        ({"kind": "features", "microvolts": None, "samples": 16384}, "a list of 65536 numbers"),
        ({"units": 10**9}, "units must be a whole number from 1 to 10002"),
        ({"mixture": {"components": 10**6 + 1}}, "from 0 to 1000000"),
        ({"mixture": {"components": 10**6}}, "a list of 1000000 numbers"),
        ({"drift": {"epochs": 10**9}}, "from 2 to 32"),
    ],
)
def test_a_model(refusal, tmp_path, model, claims, expected):
    mixture = model["mixture"] | claims.get("mixture", {})
    path = put(tmp_path / "model.json", json.dumps(model | claims | {"mixture": mixture}))
    assert expected in refusal(ntt(tmp_path), "-m", path)


def test_a_model_s_size_and_depth(refusal, tmp_path):
    path = put(tmp_path / "model.json", "[", GIB + 1)
    assert "limit for JSON is 1 GiB" in refusal(ntt(tmp_path), "-m", path, mapped=GIB)
    assert "depth" in refusal(ntt(tmp_path), "-m", put(path, "[" * 10**6))


@pytest.mark.parametrize("claim", [{"group": 2 * 10**9}, {"spikes": 10**14}])
def test_a_stored_result(run, sort, tmp_path, claim):
    result = sort(ntt(tmp_path), {"cluster.k": 1})
    put(result.path / "summary.json", json.dumps(result.summary | claim))
    assert "restore it" in run("export", result.path, "klusters", status=1).stderr
