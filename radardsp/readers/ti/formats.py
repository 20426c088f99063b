"""The three kinds of side file: a demo ``.cfg``, and mmWave Studio's log and JSON export."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .config import Chirps, Config, Profile, one_loop, whole

_LARGEST = 2**26  # bytes; a day's log is a few megabytes
_SUBFRAMES = "it uses advanced frames (subframes), which have no common axes and cannot be read"

# The commands that matter, with the fewest numbers that each needs.
_CFG = {
    "channelCfg": 2,
    "adcCfg": 2,
    "adcbufCfg": 4,
    "profileCfg": 11,
    "chirpCfg": 8,
    "frameCfg": 5,
}
_CFG_OPTIONAL = {"dfeDataOutputMode": 1, "lvdsStreamCfg": 4, "bpmCfg": 2}
_LOG = {"DataFmtConfig": 5, "ProfileConfig": 11, "ChirpConfig": 8, "FrameConfig": 5}
_LOG_OPTIONAL = {"LaneConfig": 1, "AdvancedFrameConfig": 1}

Commands = Mapping[str, list[list[float]]]


def parse(path: Path) -> Config:
    """Read a side file, whose kind shows in its text whatever it is called."""
    try:
        if path.stat().st_size > _LARGEST:
            raise ValueError(f"it is over {_LARGEST >> 20} MiB, too large to be a configuration")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if text.lstrip().startswith("{") or '"mmWaveDevices"' in text:
            return _from_json(text)
        return _from_log(text) if re.search(r"(?i)API:\w+Config\b", text) else _from_cfg(text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _from_cfg(text: str) -> Config:
    lines: list[tuple[int, list[str]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.partition("%")[0].rpartition(":/>")[2].split()  # the latter is the prompt
        if words and words[0].lower() == "flushcfg":
            lines.clear()
        elif words:
            lines.append((number, words))
    if any(words[0].lower() == "advframecfg" for _, words in lines):
        raise ValueError(_SUBFRAMES)
    commands = _commands(lines, _CFG, _CFG_OPTIONAL)
    last = {name: rows[-1] for name, rows in commands.items()}
    if last.get("dfeDataOutputMode", [1])[0] != 1:
        raise ValueError("dfeDataOutputMode must be 1: only plain frames of chirps can be read")
    if last.get("lvdsStreamCfg", [0] * 4)[2] > 1:
        raise ValueError(
            "lvdsStreamCfg mixes other data with the ADC samples; its content must be 1"
        )
    if last.get("bpmCfg", [0] * 2)[1]:
        raise ValueError("bpmCfg is on, and phase-coded transmitters cannot be told apart here")
    depth, adc_format = map(whole, last["adcCfg"][:2])
    real, swap, by_receiver = map(whole, last["adcbufCfg"][-4:-1])
    if real != (adc_format == 0):
        raise ValueError("adcCfg and adcbufCfg disagree on whether the samples are real or complex")
    first, final, loops, frames = map(whole, last["frameCfg"][:4])
    profiles = {whole(row[0]): _profile(row, 1e9, 1e12, 1e-6) for row in commands["profileCfg"]}
    return Config(
        *one_loop(profiles, [*map(_chirps, commands["chirpCfg"])], first, final),
        loops=loops,
        frames=frames,
        frame_period=last["frameCfg"][4] / 1e3,
        rx_mask=whole(last["channelCfg"][0]),
        depth=depth,
        adc_format=adc_format,
        iq_swap=swap,
        by_receiver=by_receiver,
    )


def _from_log(text: str) -> Config:
    lines, chip = [], ""
    for number, line in enumerate(text.splitlines(), 1):
        found = re.search(r"(?i)API:(.*)", line)
        fields = re.findall(r'[^\s,;"]+', found[1]) if found else []
        if len(fields) > 2 and fields[-1] == "0":  # the status: other calls failed
            lines.append((number, fields[:-1]))
            chip = fields[1] if fields[0].lower() == "select_chip_version" else chip
    commands = _commands(lines, _LOG, _LOG_OPTIONAL)
    last = {name: [*map(whole, rows[-1])] for name, rows in commands.items()}
    if last.get("AdvancedFrameConfig", [1])[0] > 1:
        raise ValueError(_SUBFRAMES)
    first, final, frames, loops, period = last["FrameConfig"][:5]
    rx_mask, depth, adc_format, swap, by_receiver = last["DataFmtConfig"][:5]
    profiles = {whole(row[0]): _logged_profile(row, chip) for row in commands["ProfileConfig"]}
    return Config(
        *one_loop(profiles, [*map(_chirps, commands["ChirpConfig"])], first, final),
        loops=loops,
        frames=frames,
        frame_period=period / 2e8,
        rx_mask=rx_mask,
        depth=depth,
        adc_format=adc_format,
        iq_swap=swap,
        by_receiver=by_receiver,
        lanes=last["LaneConfig"][0].bit_count() if "LaneConfig" in last else None,
    )


def _logged_profile(row: Sequence[float], chip: str) -> Profile:
    """The log's frequency unit depends on the band: 60 GHz is written just as 80 GHz is."""
    low, high = (_profile(row, unit / 2**26, unit * 9e8 / 2**26, 1e-8) for unit in (2.7e9, 3.6e9))
    assert high.start is not None and high.slope is not None
    if re.search(r"6[48](43|xx)", chip, re.IGNORECASE):
        return low
    if high.start < 79.99e9:
        return high
    if high.start + high.slope * high.ramp_end > 81.01e9:
        return low  # whatever chip is named: Studio logs some by the name of an older relative
    return high if chip else replace(high, start=None, slope=None)


def _commands(
    lines: Iterable[tuple[int, list[str]]], needed: Mapping[str, int], optional: Mapping[str, int]
) -> Commands:
    """Collect the numbers of each line that starts with one of these commands."""
    fewest = {**needed, **optional}
    names = {name.lower(): name for name in fewest}
    commands = defaultdict(list)
    for number, (word, *arguments) in lines:
        if name := names.get(word.lower()):
            try:
                values = [float(int(a, 16) if "x" in a.lower() else a) for a in arguments]
            except (ValueError, OverflowError):
                values = []
            if len(values) < fewest[name]:
                raise ValueError(
                    f"line {number}: {name} needs at least {fewest[name]} numbers, with a point "
                    f"for decimals, but has {' '.join(arguments)[:100]!r}"
                )
            commands[name].append(values)
    if missing := [name for name in needed if name not in commands]:
        raise ValueError(
            f"it has no {', '.join(missing)} line; expected a demo .cfg, or mmWave Studio's "
            "LogFile.txt or .mmwave.json, saved as UTF-8"
        )
    return commands


def _profile(row: Sequence[float], hertz: float, slope: float, second: float) -> Profile:
    idle, adc_start, ramp_end = (time * second for time in row[2:5])
    return Profile(
        row[1] * hertz, row[7] * slope, idle, adc_start, ramp_end, whole(row[9]), row[10] * 1e3
    )


def _chirps(row: Sequence[float]) -> Chirps:
    return Chirps(whole(row[0]), whole(row[1]), whole(row[2]), any(row[3:7]), whole(row[7]))


def _from_json(text: str) -> Config:
    try:
        devices = json.loads(text)["mmWaveDevices"]
        if len(devices) != 1:
            raise ValueError(f"it describes {len(devices)} devices, but only one can be read")
        return _from_device(devices[0]["rfConfig"], devices[0].get("rawDataCaptureConfig", {}))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    except KeyError as error:
        raise ValueError(f"it has no {error}, which mmWave Studio's .mmwave.json needs") from error
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not laid out as mmWave Studio's .mmwave.json: {error}") from error


def _from_device(rf: Mapping[str, Any], capture: Mapping[str, Any]) -> Config:
    if not rf.get("rlProfiles"):
        raise ValueError("it was exported with no profile in it; export it again once configured")
    if "advanced" in rf.get("waveformType", "").lower():
        raise ValueError(_SUBFRAMES)
    profiles = {}
    for profile in (entry["rlProfileCfg_t"] for entry in rf["rlProfiles"]):
        profiles[_integer(profile.get("profileId", 0))] = Profile(
            start=_number(profile, "startFreqConst_GHz") * 1e9,
            slope=_number(profile, "freqSlopeConst_MHz_usec") * 1e12,
            idle=_number(profile, "idleTimeConst_usec") * 1e-6,
            adc_start=_number(profile, "adcStartTimeConst_usec") * 1e-6,
            ramp_end=_number(profile, "rampEndTime_usec") * 1e-6,
            samples=_integer(profile["numAdcSamples"]),
            sample_rate=_number(profile, "digOutSampleRate") * 1e3,
        )
    chirps = [
        Chirps(
            first=_integer(chirp.get("chirpStartIdx", index)),
            last=_integer(chirp.get("chirpEndIdx", index)),
            profile=_integer(chirp.get("profileId", 0)),
            varied=any(float(value) for name, value in chirp.items() if "Var_" in name),
            tx_mask=_integer(chirp["txEnable"], 16),
        )
        for index, chirp in enumerate(entry["rlChirpCfg_t"] for entry in rf["rlChirps"])
    ]
    frame, adc, layout = (
        rf["rlFrameCfg_t"],
        rf["rlAdcOutCfg_t"]["fmt"],
        capture["rlDevDataFmtCfg_t"],
    )
    lanes = capture.get("rlDevLaneEnable_t")
    return Config(
        *one_loop(
            profiles, chirps, _integer(frame["chirpStartIdx"]), _integer(frame["chirpEndIdx"])
        ),
        loops=_integer(frame["numLoops"]),
        frames=_integer(frame.get("numFrames", 0)),
        frame_period=_number(frame, "framePeriodicity_msec") / 1e3,
        rx_mask=_integer(rf["rlChanCfg_t"]["rxChannelEn"], 16),
        depth=_integer(adc["b2AdcBits"]),
        adc_format=_integer(adc["b2AdcOutFmt"]),
        iq_swap=_integer(layout["iqSwapSel"]),
        by_receiver=_integer(layout["chInterleave"]),
        lanes=_integer(lanes["laneEn"], 16).bit_count() if lanes else None,
    )


def _integer(value: str | float, base: int = 10) -> int:
    return int(value, base) if isinstance(value, str) else whole(value)


def _number(fields: Mapping[str, Any], name: str) -> float:
    try:
        return float(fields[name])
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {fields[name]!r}, but must be a number") from None
