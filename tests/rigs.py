"""Spikes, and writers of the files that rigs save spikes and recordings in."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

RATE = 25000  # of the recordings
RECORD = np.dtype(
    [("stamp", "<u8"), ("id", "<u4"), ("rate", "<u4"), ("valid", "<u4"), ("samples", "<i2", 512)]
)


def make_spikes(count: int, channels: int, samples: int, seed: int = 0) -> Integers:
    """(count, channels, samples) of two units in turn, small enough for int8."""
    random = np.random.default_rng(seed)
    time = np.arange(samples) - samples // 4
    shape = np.exp(-((time / 2) ** 2)) - 0.35 * np.exp(-(((time - 6) / 4) ** 2))
    heights = np.array([np.linspace(100, 60, channels), np.linspace(30, 50, channels)])
    clean = heights[np.arange(count) % 2, :, None] * shape
    return np.asarray(np.rint(clean + random.normal(0, 3, clean.shape)), dtype=np.int64)


def make_ticks(count: int, step: int, start: int = 0) -> Integers:
    return start + np.cumsum(np.random.default_rng(count).integers(step, 2 * step, count))


def write_neuralynx(path: Path, spikes: Integers, ticks: Integers, **keys: object) -> Path:
    """A key that is None is left out of the header."""
    count, channels, samples = spikes.shape
    fields = [("time", "<u8"), ("rest", "<u4", 10), ("wave", "<i2", (samples, channels))]
    records = np.zeros(count, fields)
    records["time"], records["wave"] = ticks, spikes.transpose(0, 2, 1)
    usual = {
        "FileType": "Spike",
        "RecordSize": records.itemsize,
        "ApplicationName": 'Cheetah "6.3.2 "',
        "TimeCreated": "2020/01/02 03:04:05",
        "TimeClosed": "2020/01/02 03:14:05",
        "AcqEntName": path.stem,
        "ADChannel": " ".join(map(str, range(channels))),
        "SamplingFrequency": 32000,
        "ADBitVolts": " ".join(["0.00000025"] * channels),
        "InputInverted": "False",
        "DspFilterDelay_\N{MICRO SIGN}s": 484,
    }
    lines = [f"-{key} {value} " for key, value in (usual | keys).items() if value is not None]
    header = "\r\n".join(["######## Neuralynx Data File Header", *lines, ""]).encode("latin-1")
    path.write_bytes(header.ljust(16384, b"\0") + records.tobytes())
    return path


def write_axona(path: Path, spikes: Integers, ticks: Integers) -> Path:
    count, channels, samples = spikes.shape
    records = np.zeros((count, channels), [("time", ">u4"), ("wave", "i1", samples)])
    records["time"], records["wave"] = ticks[:, None], spikes
    header = (
        f"trial_date Monday, 15 Oct 2012\r\nnum_chans {channels}\r\ntimebase 96000 hz\r\n"
        f"bytes_per_timestamp 4\r\nsamples_per_spike {samples}\r\nsample_rate 48000 hz\r\n"
        f"bytes_per_sample 1\r\nnum_spikes {count:<10}\r\ndata_start"
    )
    path.write_bytes(header.encode() + records.tobytes() + b"\r\ndata_end\r\n")
    return path


def write_axona_set(path: Path, gains: list[int]) -> None:
    lines = [
        "trial_date Monday, 15 Oct 2012",
        "trial_time 14:39:50",
        "duration 402",
        "ADC_fullscale_mv 1500",
        "rawRate 48000",
        "pretrigSamps 10",
        *(f"gain_ch_{channel} {gain}" for channel, gain in enumerate(gains)),
        *(f"collectMask_{tetrode + 1} 1" for tetrode in range(len(gains) // 4)),
    ]
    path.write_text("\r\n".join(lines) + "\r\n")


def write_nev(
    path: Path,
    spikes: Integers,
    ticks: Integers,
    electrodes: Integers,
    version: tuple[int, int] = (2, 3),
    clock: int = 30000,
) -> Path:
    """Electrode e has 250 + e nanovolts a count, and electrode 0 stands for a digital event."""
    count, _, samples = spikes.shape
    time_type = "<u8" if version[0] == 3 else "<u4"
    fields = [("time", time_type), ("id", "<u2"), ("unit", "<u2"), ("wave", "<i2", samples)]
    packets = np.zeros(count, fields)
    packets["time"], packets["id"], packets["wave"] = ticks, electrodes, spikes[:, 0]
    extended = []
    for number in sorted({*electrodes.tolist(), 96} - {0}):
        wave = (number, 1, 1, 250 + number, 0, 0, -50, 0, 2, samples * (version >= (2, 3)))
        extended.append(struct.pack("<8sHBBHHhhBBH8x", b"NEUEVWAV", *wave))
        extended.append(struct.pack("<8sH16s6x", b"NEUEVLBL", number, b"elec%d" % number))
        extended.append(struct.pack("<8sH22x", b"NEUEVFLT", number))
    basic = struct.pack(
        "<8sBBHIIII8H288xI",
        b"BREVENTS" if version[0] == 3 else b"NEURALEV",
        *(*version, 1, 336 + 32 * len(extended), packets.itemsize, clock, 30000),
        *(2020, 1, 4, 2, 3, 4, 5, 0),
        len(extended),
    )
    path.write_bytes(basic + b"".join(extended) + packets.tobytes())
    return path


def write_klusters(
    base: Path, group: int, spikes: Integers, ticks: Integers, bits: int = 16
) -> Path:
    """The groups before this one have another shape."""
    _, channels, samples = spikes.shape
    groups = "".join(
        f"<group><channels>{'<channel>0</channel>' * width}</channels>"
        f"<nSamples>{length}</nSamples></group>"
        for width, length in [(3, 20)] * (group - 1) + [(channels, samples)]
    )
    Path(f"{base}.xml").write_text(
        f"<?xml version='1.0'?>\n<parameters><acquisitionSystem><nBits>{bits}</nBits>"
        "<samplingRate>20000</samplingRate><voltageRange>20</voltageRange>"
        "<amplification>1000</amplification></acquisitionSystem><spikeDetection>"
        f"<channelGroups>{groups}</channelGroups></spikeDetection></parameters>\n"
    )
    np.savetxt(f"{base}.res.{group}", ticks, "%d")
    path = Path(f"{base}.spk.{group}")
    spikes.transpose(0, 2, 1).astype(f"<i{bits // 8}").tofile(path)
    return path


def ncs_records(samples: Integers, clock: Integers, valid: list[int] | None) -> NDArray[Any]:
    valid = valid or [512] * (len(samples) // 512)
    records = np.zeros(len(valid), RECORD)
    records["rate"], records["valid"], records["samples"] = RATE, valid, 30000
    for record, first, count in zip(records, np.cumsum([0, *valid]), valid, strict=False):
        record["stamp"] = clock[first]
        record["samples"][:count] = samples[first : first + count]
    return records


def write_ncs(
    folder: Path,
    frames: Integers,
    clock: Integers,
    valid: list[int] | None = None,
    inverted: bool = False,
    rate: int = RATE,
) -> list[Path]:
    paths = [folder / name for name in ["CSC1.ncs", "CSC2.NCS", "CSC10.ncs", "CSC11.ncs"]]
    for channel, path in enumerate(paths):
        header = (
            "######## Neuralynx Data File Header\r\n-FileType NCS\r\n-RecordSize 1044\r\n"
            '-TimeCreated 2020/01/02 03:04:05\r\n-ApplicationName Cheetah "6.4.1"\r\n'
            "-AcquisitionSystem AcqSystem1 DigitalLynxSX\r\n-InputRange 1000\r\n"
            f"-AcqEntName {path.stem}\r\n-ADChannel {channel}\r\n-SamplingFrequency {rate}\r\n"
            f"-ADBitVolts 0.00000025\r\n-InputInverted {inverted}\r\n"
        )
        records = ncs_records(frames[:, channel] * (-1 if inverted else 1), clock, valid)
        path.write_bytes(header.encode().ljust(16384, b"\0") + records.tobytes())
    return paths


def rhd_header(version: tuple[int, int]) -> bytes:
    def text(words: str) -> bytes:
        return struct.pack("<I", 2 * len(words)) + words.encode("utf-16-le")

    kinds = [0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 4, 5]
    header = struct.pack("<I2hf", 0xC6912702, *version, RATE) + bytes(36)
    header += text("a note") + b"\xff" * 4 + text("")
    header += struct.pack("<h", 0) * ((version >= (1, 1)) + (version >= (1, 3)))
    header += text("n/a") * (version >= (2, 0)) + struct.pack("<h", 2)
    header += text("Port B") + text("B") + struct.pack("<3h", 0, 32, 32)
    header += text("Port A") + text("A") + struct.pack("<3h", 1, len(kinds), 5)
    for i, kind in enumerate(kinds):
        header += 2 * text(f"A-{i:03}") + struct.pack("<4h", i, i, kind, i != 2) + bytes(20)
    return header


def write_rhd(
    path: Path, frames: Integers, clock: Integers, version: tuple[int, int] = (3, 0)
) -> Path:
    size = 128 if version >= (2, 0) else 60
    others = 2 * size // 4 + 1 + 3 * size
    fields = [("clock", "<i4", size), ("amplifiers", "<u2", (4, size)), ("others", "<u2", others)]
    blocks = np.zeros(len(frames) // size, fields)
    blocks["clock"] = clock.reshape(-1, size)
    blocks["amplifiers"] = (frames.astype(int) + 32768).reshape(-1, size, 4).transpose(0, 2, 1)
    path.write_bytes(rhd_header(version) + blocks.tobytes())
    return path


def rhs_header(dc: bool) -> bytes:
    """Four amplifiers, two inputs, an output, and digital lines in both directions."""

    def text(words: str) -> bytes:
        return struct.pack("<I", 2 * len(words)) + words.encode("utf-16-le")

    kinds = [0, 0, 0, 0, 0, 3, 3, 4, 5, 5, 6]
    header = struct.pack("<I2hf", 0xD69127AC, 1, 0, RATE) + bytes(48)
    header += struct.pack("<3f", 1e-6, 1e-9, 0) + text("a note") + b"\xff" * 4 + text("")
    header += struct.pack("<2h", dc, 14) + text("n/a") + struct.pack("<h", 1)
    header += text("Port A") + text("A") + struct.pack("<3h", 1, len(kinds), 5)
    for i, kind in enumerate(kinds):
        header += 2 * text(f"A-{i:03}") + struct.pack("<4h", i, i, kind, i != 2) + bytes(22)
    return header


def write_rhs(path: Path, frames: Integers, stimuli: Integers, dc: bool = False) -> Path:
    runs = [frames.astype(int) + 32768, *[frames * 0 + 512] * dc, stimuli]
    runs.append(np.full((len(frames), 5), 77))
    words = np.hstack(runs).reshape(len(frames) // 128, 128, -1).transpose(0, 2, 1)
    blocks = np.zeros(len(words), [("clock", "<i4", 128), ("words", "<u2", words.shape[1:])])
    blocks["clock"], blocks["words"] = np.arange(len(frames)).reshape(-1, 128), words
    path.write_bytes(rhs_header(dc) + blocks.tobytes())
    return path


def write_nsx(
    path: Path,
    packets: Sequence[tuple[int, Integers]],
    version: tuple[int, int] = (2, 3),
    clock: int = 30000,
    period: int = 1,
) -> Path:
    """A packet is a timestamp and its frames. The last channel is an analogue input."""
    numbers = [*range(1, packets[0][1].shape[1]), 129]
    if version == (2, 1):
        header = struct.pack(
            f"<8s16sII{len(numbers)}I", b"NEURALSG", b"", period, len(numbers), *numbers
        )
        path.write_bytes(header + packets[0][1].astype("<i2").tobytes())
        return path
    content = struct.pack(
        "<8sBBI272xII8HI",
        b"BRSMPGRP" if version[0] == 3 else b"NEURALCD",
        *(
            *version,
            314 + 66 * len(numbers),
            period,
            clock,
            2020,
            1,
            4,
            2,
            3,
            4,
            5,
            0,
            len(numbers),
        ),
    )
    for number in numbers:
        span, unit = (5000, b"mV") if number > 128 else (8191, b"uV")
        fields = (b"CC", number, b"chan%d" % number, -32764, 32764, -span, span, unit)
        content += struct.pack("<2sH16s2x4h16s20x", *fields)
    layout = "<BQI" if version[0] == 3 else "<BII"
    body = [struct.pack(layout, 1, t, len(x)) + x.astype("<i2").tobytes() for t, x in packets]
    path.write_bytes(content + b"".join(body))
    return path


def write_plx(
    path: Path,
    blocks: Sequence[tuple[int, int, int, Integers]],
    version: int = 106,
    wires: int = 1,
    samples: int = 32,
) -> Path:
    """A block is a type, a timestamp, a channel and its samples.

    Spike channel c, from 1 to 8, has a gain of c. Continuous channels 0 to 3 are wideband, with a
    gain of c + 1, channel 4 is a filtered copy, and channel 5 is slow.
    """
    content = struct.pack(
        "<4si128x14id",
        b"PLEX",
        version,
        40000,
        8,
        1,
        6,
        samples,
        8,
        *(2020, 1, 2, 3, 4, 5),
        0,
        40000,
        1e6,
    )
    content += struct.pack("<4B3H", wires, 1, 16, 16, 2500, 5000, 500)
    content = content.ljust(7504, b"\0")
    for c in range(1, 9):
        content += struct.pack("<32s32xi12xi", b"SPK%02d" % c, c, c).ljust(1020, b"\0")
    content += struct.pack("<32si", b"EVT01", 1).ljust(296, b"\0")
    for c, name in enumerate([b"WB01", b"WB02", b"WB03", b"WB04", b"SPKC01", b"FP01"]):
        rate = 1000 if name == b"FP01" else 40000
        content += struct.pack("<32s5i", name, c, rate, c + 1, 1, 250).ljust(296, b"\0")
    body = []
    for kind, stamp, channel, values in blocks:
        shape = np.atleast_2d(values).shape if len(values) else (0, 0)
        body.append(struct.pack("<2HI4H", kind, stamp >> 32, stamp % 2**32, channel, 0, *shape))
        body.append(values.astype("<i2").tobytes())
    path.write_bytes(content + b"".join(body))
    return path


def write_spikeglx(path: Path, frames: Integers, **keys: object) -> Path:
    """A Neuropixels 1.0 with its first channels saved, and then sync. None leaves a key out."""
    count = frames.shape[1] - 1
    sites = "".join(f"(0:{(27, 59, 11, 43)[c % 4]}:{c // 2 * 20}:1)" for c in range(count))
    usual = {
        "typeThis": "imec",
        "imSampRate": RATE,
        "nSavedChans": count + 1,
        "acqApLfSy": "384,384,1",
        "snsApLfSy": f"{count},0,1",
        "snsSaveChanSubset": f"0:{count - 1},768",
        "fileSizeBytes": frames.size * 2,
        "fileCreateTime": "2020-01-02T03:04:05",
        "firstSample": 123456,
        "imAiRangeMax": 0.6,
        "imDatPrb_pn": "PRB_1_4_0480_1",
        "imDatPrb_type": 0,
        "~imroTbl": "(0,384)"
        + "".join(f"({c} 0 0 {500 >> c % 2} 250 1)" for c in range(count + 9)),
        "~snsGeomMap": "(PRB_1_4_0480_1,1,0,70)" + sites,
    }
    lines = [f"{key}={value}\r\n" for key, value in (usual | keys).items() if value is not None]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".meta").write_text("".join(lines))
    frames.astype("<i2").tofile(path)
    return path


def write_open_ephys_spikes(
    recording: Path, number: int, spikes: Integers, ticks: Integers
) -> Path:
    """Adds an electrode to a recording's folder, which may be new."""
    folder = recording / "spikes" / "Detector" / f"Tetrode{number}"
    folder.mkdir(parents=True)
    np.save(folder / "waveforms.npy", spikes.astype("<i2"))
    np.save(folder / "sample_numbers.npy", ticks)
    np.save(folder / "electrode_indices.npy", np.zeros(len(ticks), "<u2"))
    path = recording / "structure.oebin"
    structure = json.loads(path.read_text()) if path.exists() else {"continuous": []}
    sources = [{"bit_volts": 0.1 * (wire + 1)} for wire in range(spikes.shape[1])]
    entry = {"folder": f"Detector/{folder.name}/", "sample_rate": RATE, "source_channels": sources}
    structure.setdefault("spikes", []).append(entry)
    path.write_text(json.dumps(structure))
    return folder


def stream_entry(name: str, channels: Sequence[str], rate: int = RATE) -> dict[str, object]:
    return {
        "folder_name": f"{name}/",
        "stream_name": name,
        "sample_rate": rate,
        "num_channels": len(channels),
        "channels": [{"channel_name": c, "bit_volts": 0.195, "units": ""} for c in channels],
    }


def write_open_ephys(
    session: Path,
    frames: Integers,
    clock: Integers,
    number: int = 1,
    others: Sequence[dict[str, object]] = (),
    old: bool = False,
) -> Path:
    folder = session / "Record Node 101" / "experiment1" / f"recording{number}"
    streams = [stream_entry("Rhythm", ["CH1", "CH2", "CH3", "CH4", "AUX1", "ADC1"]), *others]
    stream = folder / "continuous" / "Rhythm"
    stream.mkdir(parents=True)
    structure = {"GUI version": "0.5.5" if old else "0.6.7", "continuous": streams, "events": []}
    (folder / "structure.oebin").write_text(json.dumps(structure))
    np.hstack([frames, frames[::-1, :2]]).tofile(stream / "continuous.dat")
    np.save(stream / "timestamps.npy", clock if old else clock / RATE)
    if not old:
        np.save(stream / "sample_numbers.npy", clock)
    return stream


def save_hdf5(path: Path, variables: dict[str, Any]) -> None:
    """As MATLAB's -v7.3 does."""
    import h5py

    def add(group: Any, name: str, value: Any) -> None:
        if isinstance(value, dict):
            node = group.create_group(name)
            names = np.empty(len(value), h5py.vlen_dtype("S1"))
            names[:] = [np.array(list(name), "S1") for name in value]
            node.attrs["MATLAB_fields"] = names
            for field in value.items():
                add(node, *field)
        else:
            node = group.create_dataset(name, data=np.atleast_2d(value * 1.0).T, compression="gzip")
        kind = b"struct" if isinstance(value, dict) else b"double"
        node.attrs.create("MATLAB_class", kind, dtype="S7")  # matio needs room for a final zero

    with h5py.File(path, "w", userblock_size=512) as file:
        for variable in variables.items():
            add(file, *variable)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")


def read_timestamps(folder: Path) -> list[int]:
    lines = (folder / "spikes.csv").read_text().splitlines()[1:]
    return [int(line.split(",")[1]) for line in lines]
