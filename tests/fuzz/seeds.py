"""Writes the fuzzers' first inputs: `seeds.py PROGRAM FOLDER` fills FOLDER/TARGET.

Run it with tests/ on PYTHONPATH. harness.h describes a bundle.
"""

import json
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import rigs
from scipy.io import savemat

ROOT = Path(__file__).resolve().parents[2]
SPIKES, TICKS = rigs.make_spikes(6, 4, 32), rigs.make_ticks(6, 1000)
NARROW = rigs.make_spikes(40, 2, 6)
FRAMES = np.random.default_rng(0).integers(-99, 99, (1024, 4)).astype("<i2")
CLOCK = np.arange(1024) + 700 * (np.arange(1024) >= 512)
RAW = "input.format=raw\ninput.dtype=int16\ninput.channels=4\ninput.sample_rate=2000\n"
PROBE = {
    "si_units": "um",
    "contact_positions": [[0, 0], [0, 20], [0, 400], [9, 400]],
    "device_channel_indices": [1, 0, -1, 3],
    "shank_ids": list("0011"),
}
TEXTS = [
    "A title\n\n,Time (ms),a,b,unit\n0,1.5,-2e3,4,1\n1,2.5,0.25,5,2 # remark\n",
    '\ufeff"t";"a";"b"\r\nsamples;;\r\n10;1,5;\u22122\r\n20;2,5;3\r\n',
    "# a b c\n1 2\t3\n% more\n4 5 6\n",
    "0|1|2|3|4|\n5|6|7|8|9|\n",
]

Files = dict[str, bytes | str]


def written(write: Callable[[Path], object], first: str) -> Files:
    """The files that `write` leaves in a folder, beginning with the one that matches `first`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder)
        paths = [next(folder.rglob(first)), *sorted(folder.rglob("*"))]
        return {
            str(path.relative_to(folder)).replace(" ", "_"): path.read_bytes()
            for path in paths
            if path.is_file() and path.name not in ("report.html", "spikes.csv", "templates.npy")
        }


def one_file(name: str, write: Callable[..., object], *arguments: object) -> Files:
    return written(lambda folder: write(folder / name, *arguments), name)


def sorted_folder(program: str, name: str, content: bytes | str, settings: str) -> Files:
    def sort(folder: Path) -> None:
        (folder / name).write_bytes(as_bytes(content))
        options = [f"-s{line}" for line in settings.split()]
        command = [program, "sort", name, "-o", "out", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    return written(sort, name)


def write_nwb(path: Path, kind: str, data: object, stamps: object, **storage: object) -> None:
    """Only what the reader looks at, since pynwb's files are too large to mutate."""
    with h5py.File(path, "w") as file:
        table = file.create_group("general/extracellular_ephys/electrodes")
        table["id"], table["rel_x"], table["rel_y"] = range(4), [0, 9] * 2, [0.0, 0, 9, 9]
        table["group_name"] = list("aabb")
        series = file.create_group("acquisition/s")
        series.attrs["neurodata_type"] = kind
        series.create_dataset("data", data=data, **storage).attrs["conversion"] = 1e-6
        series["electrodes"], series["timestamps"] = range(4), stamps


def reader_seeds() -> Iterator[Files]:
    for array in NARROW.astype("<f2"), NARROW.T.astype(">i2"), NARROW[:, 0] * 1.0, TICKS:
        yield one_file("a.npy", np.save, array)
    yield one_file("a.npy", np.save, FRAMES[:40].T * 1.0) | {
        "-s": "input.kind=recording\ninput.sample_rate=30000"
    }
    for text in TEXTS:
        yield {"a.csv": text, "-s": "input.sample_rate=1000"}
    yield {"a.txt": TEXTS[2].encode("utf-16"), "times.csv": "time_us\n1\n2\n"}
    yield {"a.bin": bytes(range(96)), "-s": "input.dtype=float32\ninput.samples=6"}
    yield {"a.bin": FRAMES[:9].tobytes(), "-s": RAW, "probe.json": json.dumps({"probes": [PROBE]})}

    wave_clus = {"spikes": NARROW[:4].reshape(4, -1) * 1.0, "index": TICKS[:4] * 1.0}
    par = {"par": {"sr": 24000, "w_pre": 2, "w_post": 4}}
    yield one_file("a_spikes.mat", savemat, wave_clus | par)
    yield one_file("a.mat", lambda path: savemat(path, {"w": NARROW}, do_compression=True))

    yield one_file("a.nwb", write_nwb, "SpikeEventSeries", SPIKES[:3, :, :8], TICKS[:3] / 1e4)
    trace = "ElectricalSeries", FRAMES[:9], CLOCK[508:517] / 3e4
    yield one_file("a.nwb", lambda path: write_nwb(path, *trace, chunks=(4, 2), compression=1))

    yield one_file("TT1.ntt", rigs.write_neuralynx, SPIKES[:3], TICKS[:3])
    axona = one_file("a.1", rigs.write_axona, SPIKES[:, :, :8], TICKS)
    yield axona | one_file("a.set", rigs.write_axona_set, [5000] * 4)
    for version in (2, 2), (2, 3), (3, 0):
        yield one_file("a.nev", rigs.write_nev, NARROW[:6], TICKS, np.arange(6) % 3, version)
    klusters = written(lambda f: rigs.write_klusters(f / "a", 2, NARROW[:6], TICKS), "a.spk.2")
    yield klusters
    yield {"a.fet.1": "3\n1 -2 100\n4 5 200\n", "a.xml": klusters["a.xml"]}

    ncs = written(lambda f: rigs.write_ncs(f, FRAMES, 40 * CLOCK, [512, 7, 99]), "CSC1.ncs")
    yield dict(list(ncs.items())[:1])
    yield dict(list(ncs.items())[:2])
    yield one_file("a.rhd", rigs.write_rhd, FRAMES[:120], CLOCK[452:572], (1, 2))
    yield {
        "info.rhd": rigs.rhd_header((3, 0)),
        "amplifier.dat": FRAMES[:9].tobytes(),
        "time.dat": CLOCK[508:517].astype("<i4").tobytes(),
    }
    ephys = written(lambda f: rigs.write_open_ephys(f, FRAMES[:9], CLOCK[508:517]), "*.oebin")
    yield ephys
    name = next(iter(ephys))
    sources = [{"name": f"CH{i + 1}", "local_index": i} for i in range(4)]
    electrodes = {"spikes": [{"stream_name": "Rhythm", "source_channels": sources}]}
    yield ephys | {name: json.dumps(json.loads(ephys[name]) | electrodes)}


def probe_seeds() -> Iterator[Files]:
    glx = written(lambda f: rigs.write_spikeglx(f / "a.ap.bin", FRAMES[:9]), "a.ap.bin")
    yield glx
    older = {"~snsGeomMap": None, "~snsShankMap": "(1,2,480)(0:0:0:1)(0:1:0:0)(0:0:1:1)"}
    older["~muxTbl"] = "(2,2)(0 1)(2 3)"
    yield written(lambda f: rigs.write_spikeglx(f / "a.ap.bin", FRAMES[:9], **older), "a.ap.bin")
    card = "typeThis=nidq\nnSavedChans=4\nniSampRate=9000\nsnsMnMaXaDw=3,0,0,1\nniMNGain=200\n"
    yield {"a.nidq.bin": FRAMES[:9].tobytes(), "a.nidq.meta": card + "niAiRangeMax=5"}

    chunk = zlib.compress(FRAMES[:5].tobytes())
    chunks = {"chunk_bounds": [0, 5, 10], "chunk_offsets": [0, len(chunk), 2 * len(chunk)]}
    kind = {"algorithm": "zlib", "dtype": "int16", "n_channels": 4, "sample_rate": 9000}
    packed: Files = {"a.ap.cbin": 2 * chunk, "a.ap.ch": json.dumps(chunks | kind)}
    yield packed | {"a.ap.meta": glx["a.ap.meta"]}
    yield packed | {
        "a.ap.ch": json.dumps(chunks | kind | {"chunk_order": "C", "do_spatial_diff": True})
    }

    ephys = written(lambda f: rigs.write_open_ephys(f, FRAMES[:9], CLOCK[:9]), "*.oebin")
    places = " ".join(f'CH{i}="{20 * i}"' for i in range(5))
    order = "".join(f'<CH index="{i}" enabled="1"/>' for i in (4, 2, 0, 1, 3))
    for listed in ["ELECTRODE_XPOS", "ELECTRODE_YPOS", "CHANNELS"], ["SELECTED_ELECTRODES"]:
        lists = "".join(f"<{tag} {places}/>" for tag in listed)
        chain = f"""<S><PROCESSOR><STREAM name="Rhythm"/>
<NP_PROBE probe_part_number="NP2013">{lists}</NP_PROBE></PROCESSOR>
<PROCESSOR name="Channel Map"><STREAM name="Rhythm"/>
<CUSTOM_PARAMETERS><STREAM>{order}</STREAM></CUSTOM_PARAMETERS></PROCESSOR>
<PROCESSOR name="Record Node"><STREAM name="Rhythm"><P channels="2"/></STREAM>
<CUSTOM_PARAMETERS><STREAM name="Rhythm" recording_state="10111"/></CUSTOM_PARAMETERS>
</PROCESSOR></S>"""
        yield ephys | {"Record_Node_101/settings.xml": chain}


def rig_seeds() -> Iterator[Files]:
    yield written(lambda f: rigs.write_open_ephys_spikes(f, 1, NARROW[:6], TICKS), "waveforms.npy")
    for version in (2, 1), (2, 3), (3, 0):
        yield one_file("a.ns5", rigs.write_nsx, [(0, FRAMES[:5]), (99, FRAMES[5:9])], version)
    single = [(33333 * int(CLOCK[i]), FRAMES[i : i + 1]) for i in range(508, 516)]
    yield one_file("a.ns6", rigs.write_nsx, single, (3, 0), 10**9)
    yield one_file("a.rhs", rigs.write_rhs, FRAMES[:128], FRAMES[:128] > 90, True)
    apart: Files = {"amplifier.dat": FRAMES[:9].tobytes(), "stim.dat": FRAMES[:9].tobytes()}
    yield apart | {"info.rhs": rigs.rhs_header(False)}

    spikes = [(1, t, c, NARROW[c, 0]) for t in (5, 9) for c in (1, 2, 4)]
    traces = [(5, t, c, FRAMES[:4, c]) for t in (0, 4, 99) for c in (0, 1)]
    yield one_file("a.plx", rigs.write_plx, spikes, 106, 2)
    yield one_file("a.plx", rigs.write_plx, traces, 101)

    ncs = written(lambda f: rigs.write_ncs(f, FRAMES, 40 * CLOCK), "CSC1.ncs")
    first, second = as_bytes(ncs["CSC1.ncs"]), as_bytes(ncs["CSC2.NCS"])
    yield {"CSC1.ncs": first[:-1044], "CSC1_0001.ncs": first[:16384] + first[-1044:]}
    yield {"CSC1.ncs": first[:16384] + first[-1044:], "CSC2.ncs": second}
    restarting = np.arange(40) % 20 * 10**6
    yield one_file("a.1", rigs.write_axona, NARROW[:, :1], restarting) | one_file(
        "a.2", rigs.write_axona, NARROW[:3, :1], restarting[18:21]
    )
    yield one_file("a.nev", rigs.write_nev, NARROW, restarting, np.arange(40) % 3)
    table = np.c_[
        np.arange(16) // 9, np.ones(16), np.arange(16) / 9, rigs.make_spikes(16, 1, 16)[:, 0]
    ]
    yield one_file("a.npy", np.save, table.astype("<f4"))
    yield {"a.csv": "channel,t,a,b\nsig1,1,2,3\n2,2,3,4\n,3,4,5\n"}


def shortened(model: bytes | str) -> str:
    """With few digits, more of the mutations fall on what matters."""
    return json.dumps(json.loads(model, parse_float=lambda text: float(f"{float(text):.5g}")))


def all_seeds(program: str) -> dict[str, list[Files]]:
    table = "".join(
        f"{row / 50}," + ",".join(map(str, spike.ravel())) + "\n"
        for row, spike in enumerate(NARROW)
    )
    trace = np.random.default_rng(0).normal(0, 3, (40, 50))
    trace[:, 20:26] -= NARROW[:, 0]
    raw, wire = trace.astype("<i2").tobytes(), RAW + "input.channels=1\n"
    few = "cluster.k=2 pca.components=2 input.sample_rate=20000 "
    cut, timed = few + "input.channels=2 input.kind=waveforms", "t" + ",v" * 12 + "\n" + table
    nev = one_file("a.nev", rigs.write_nev, NARROW, np.arange(40) * 99, np.arange(40) % 2 + 1)
    nse = one_file("a.nse", rigs.write_neuralynx, SPIKES[:, :1], TICKS)
    results = [
        sorted_folder(program, "a.csv", timed, cut),
        sorted_folder(program, "a.bin", raw, few + wire),
        sorted_folder(program, "a.csv", timed, few + "input.kind=features cluster.method=kmeans"),
        sorted_folder(program, "a.nev", nev["a.nev"], few + "cluster.covariance=tied"),
        sorted_folder(program, "a.nse", nse["a.nse"], few),
    ]
    exports = ["phy,klusters,tint,wave_clus", "phy,klusters", "klusters", "phy,tint", "neuralynx"]
    models = [shortened(result["out/model.json"]) for result in results[:3]]
    still = json.loads(models[0])
    drift = {"epochs": 2, "clock": "rows", "sessions": [[0, 9, 0]], "edges": [5]}
    models.append(json.dumps(still | {"drift": drift | {"paths": still["mixture"]["means"] * 2}}))

    lines = "stream.timestamps=true\nstream.learn_spikes=20\n"
    fields = [("time", "<i8"), ("group", "<i4"), ("wave", "<f4", (2, 6))]
    records = np.array([(row, row % 2, spike) for row, spike in enumerate(NARROW[:8])], fields)
    binary = lines + "stream.groups=true\ninput.dtype=float32\n"
    lists = (
        "input.groups=((0,1),(2))\ncluster.centers=[[1,2.5]]\ncompute.gpus=0,1\noutput.export=phy"
    )
    return {
        "readers": [*reader_seeds(), *probe_seeds(), *rig_seeds()],
        "model": [{"model.json": model} for model in models],
        "result": [
            result | {"-s": f"output.export={formats}"}
            for result, formats in zip(results, exports, strict=True)
        ],
        "settings": [
            *[Files({"a.prm": path.read_bytes()}) for path in sorted(ROOT.glob("prm/*.prm"))],
            {"a.prm": "sweep = { cluster.k = (2..4); a = ({ name = x; seed = 2; }); };"},
            {"a.prm": results[0]["out/run.prm"]},
            {"a.prm": 'input.path = ("a\\\\b", "~/c"); /* d */ seed: 5L', "-s": lists},
        ],
        "stream": [
            *[Files({"in": text, "-s": lines}) for text in [timed, *TEXTS]],
            {"in": timed[:400], "-s": lines + "stream.adapt=true", "model.json": models[0]},
            {"in": records.tobytes(), "-s": binary + "input.channels=2\ninput.samples=6"},
            {"in": records.tobytes(), "-s": binary, "model.json": models[3]},
            {"in": raw, "-s": wire},
            {"in": raw[:900], "-s": wire, "model.json": models[1]},
        ],
    }


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def bundle(files: Files) -> bytes:
    return b"\n".join(f"@@ {name}\n".encode() + as_bytes(text) for name, text in files.items())


def main(program: str, folder: str) -> None:
    for target, seeds in all_seeds(str(Path(program).resolve())).items():
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for number, files in enumerate(seeds):
            Path(folder, target, f"seed-{number}").write_bytes(bundle(files))


if __name__ == "__main__":
    main(*sys.argv[1:])
