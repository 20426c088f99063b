"""Write given samples in each vendor's layout, for the readers' tests and benchmarks."""

import json
import struct

import h5py
import numpy as np
from scipy.io import savemat

PULSON_TITLES = (
    "Timestamp, Config, NodeId, ScanStartPs, ScanStopPs, ScanResolutionBins\r\n"
    "1700000000.000, Config, 100, 15000, 51015, 32\r\n"
    "Timestamp, MrmFullScanInfo, MessageId, SourceId, EmbeddedTimestamp, Reserved, Reserved, "
    "Reserved, Reserved, ScanStartPs, ScanStopPs, ScanStepBins, Filtering, AntennaId, Reserved, "
    "NumSamplesTotal, ScanData\r\n"
)


def counts(shape, *, top=2000, complex_=False, seed=0):
    """Random whole numbers, as an ADC gives."""
    parts = np.random.default_rng(seed).integers(-top, top, (2, *shape))
    return parts[0] + 1j * parts[1] if complex_ else parts[0]


def ancortek(path, sweeps, *, sweep_ms=1.0, line="{0.real:.0f}{0.imag:+.0f}i", end="\r\n"):
    header = [f"{value:f}" for value in (5.8e9, sweep_ms, sweeps.shape[1], 400e6)]
    lines = [*header, *map(line.format, sweeps.ravel().tolist()), ""]
    path.write_bytes(end.join(lines).encode())
    return path


def pulson_heads(scans, slots=None, prf=240.0, first_id=65530, first_ms=2**32 - 20):
    """The fields before each scan's samples; by default both counters wrap."""
    length = scans.shape[1]
    return [
        {
            "msgID": (first_id + slot) % 2**16,
            "srcID": 101,
            "Tstmp": (first_ms + int(slot * 1000 / prf)) % 2**32,
            "Tstrt": 17499,
            "Tstp": 17499 + round(61.035 * length),
            "Nbin": 32,
            "Nfilt": 1,
            "Nscn": length,
        }
        for slot in (range(len(scans)) if slots is None else map(int, slots))
    ]


def pulson_log(path, scans, *, filters=(1,), **timing):
    """Filtered copies of a scan hold its samples times the filter's number."""
    row = (
        "1700000000.5, MrmFullScanInfo, {msgID}, {srcID}, {Tstmp}, 0, 0, 0, 0, "
        "{Tstrt}, {Tstp}, {Nbin}, {Nfilt}, 2, 1, {Nscn}, "
    )
    rows = [
        row.format(**head | {"Nfilt": kind}) + ", ".join(map(str, (kind * scan).tolist())) + "\r\n"
        for head, scan in zip(pulson_heads(scans, **timing), scans, strict=True)
        for kind in filters
    ]
    path.write_bytes((PULSON_TITLES + "".join(rows)).encode())
    return path


def pulson_structs(path, scans, *, v73=False, compress=False, **timing):
    heads = pulson_heads(scans, **timing)
    fields = {name: [head[name] for head in heads] for name in heads[0]} | {"scn": list(scans)}
    if v73:
        return matlab_v73(path, {"scn": fields})
    structs = np.empty((1, len(scans)), [(name, object) for name in fields])
    structs[0] = list(zip(*fields.values(), strict=True))
    savemat(path, {"scn": structs, "det": np.zeros((1, 0))}, do_compression=compress)
    return path


def matlab_v73(path, variables):
    """HDF5 as MATLAB lays it out: axes reversed, complex as a pair, structs as references."""

    def write(group, name, value):
        value = np.atleast_2d(value).T
        if np.iscomplexobj(value):
            value = np.rec.fromarrays([value.real, value.imag], names="real,imag")
        dataset = group.create_dataset(name, data=value)
        dataset.attrs["MATLAB_class"] = np.bytes_("double")
        return dataset.ref

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if not isinstance(value, dict):
                write(file, name, value)
                continue
            for field, items in value.items():
                pool = file.require_group("#refs#")
                refs = [[write(pool, f"{field}{at}", item)] for at, item in enumerate(items)]
                file.create_dataset(f"{name}/{field}", data=refs, dtype=h5py.ref_dtype)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def xethru(folder, frames, kind="baseband_iq", *, slots=None, prf=17.0, parts=1):
    """A recording folder with its meta file; the frame counter wraps."""
    slots = np.arange(len(frames)) if slots is None else np.asarray(slots)
    if kind == "baseband_ap":
        values = np.hstack([np.abs(frames) ** 2, np.angle(frames)])
    else:
        values = np.hstack([frames.real, frames.imag]) if np.iscomplexobj(frames) else frames
    records = []
    for counter, row in zip((slots + 2**32 - 3) % 2**32, values.astype("<f4"), strict=True):
        if kind == "datafloat":
            head = struct.pack("<3I", 0, counter, len(row))
        else:
            head = struct.pack("<2I4f", counter, len(row) // 2, 0.0514, 2.916e9, 7.29e9, 0.25)
        records.append(head + row.tobytes())
    folder.mkdir(parents=True, exist_ok=True)
    meta = struct.pack("<I81xI5s", 0xA0B1C2D3, 5, b"test")
    for part, rows in enumerate(np.array_split(np.arange(len(records)), parts)):
        name = f"xethru_{kind}_20250101_1200{part:02}.dat"
        (folder / name).write_bytes(b"".join(records[row] for row in rows))
        times = np.rint(slots[rows] * 1000 / prf).astype(int)
        meta += b"".join(struct.pack("<IBI3Q", ms, 1, 2, len(records[0]), 0, 0) for ms in times)
        meta += struct.pack("<IBII", times[-1], 3, 1, len(name) + 1) + name.encode() + b"\0"
    (folder / "xethru_recording_meta.dat").write_bytes(meta)
    return folder


def infineon(folder, frames, *, times=None, **changes):
    """``frames`` is (frame, rx, chirp, sample), as it goes into radar.npy."""
    sensor = folder / "RadarIfxAvian_00"
    sensor.mkdir(parents=True)
    np.save(sensor / "radar.npy", frames)
    settings = {
        "start_frequency_Hz": 59e9,
        "end_frequency_Hz": 61e9,
        "sample_rate_Hz": 1e6,
        "chirp_repetition_time_s": 5e-4,
        "frame_repetition_time_s": 0.05,
        "rx_antennas": list(range(1, frames.shape[1] + 1)),
        "tx_antennas": [1],
        "num_chirps_per_frame": frames.shape[2],
        "num_samples_per_chirp": frames.shape[3],
    } | changes
    settings = {name: value for name, value in settings.items() if value is not None}
    config = {"device_config": {"fmcw_single_shape": settings}}
    (sensor / "config.json").write_text(json.dumps(config, indent=1))
    if times is not None:
        np.savetxt(sensor / "radar_timestamp.csv", times, "%.6f")
    return folder


def sc1220(path, frames, *, intervals=None):
    """``frames`` is (frame, chirp, rx, sample), with targets at positive beat frequency."""
    _, chirps, receivers, points = frames.shape
    lines = []
    for frame, interval in zip(frames, intervals or [100] * len(frames), strict=True):
        lines += [
            f"DBG:main.c: Frame Interval={interval}ms",
            f"Rx channel: 0x{2**receivers - 1:X}\nChirp number: {chirps}\nChirp points: {points}",
            "Bandwidth_MHz: 6800\nChirp time_us: 55\nFS_IQ_KHz: 2500.000000\nIQ_DATA_START====",
        ]
        for number, chirp in enumerate(frame, 1):
            lines.append(f"Chirp_{number:02}====")
            for rx, samples in enumerate(chirp.tolist(), 1):
                lines += [f"RX{rx}====", *(f"{z.real:.0f},{-z.imag:.0f}" for z in samples)]
        lines.append("IQ_DATA_END====")
    path.write_text("\n".join([*lines, ""]))
    return path
