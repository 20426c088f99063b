"""The monitor, with stand-in models that need no training."""

import gc
import sys
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import radardsp as rd
import radarnets as rn
from radardsp.simulate import Sensor
from radardsp.stream import sliding
from radardsp.stream.health import Change
from radardsp.stream.sources import follow
from radardsp.stream.windows import Windows
from radardsp.study.settings import Settings
from radarnets.deploy.model import Model
from radarnets.monitoring.events import Actions, Postures, Sight
from radarnets.monitoring.scoring import Tally

VIEWS = "range_time", "doppler_time", "range_doppler"
UWB = rd.UWB(carrier_frequency=4.3e9, sample_rate=1e9, prf=240.0)
CHIRPS = rd.FMCW(start_frequency=5.8e9, slope=2e11, sample_rate=1e4, chirp_period=1 / 300)
RADARS = {
    "baseband": Sensor(UWB, 52),
    "rf": Sensor(replace(UWB, sample_rate=12e9, prf=230.0, range_start=2.0), 300, real=True),
    "chirps": Sensor(CHIRPS, 32),
    "bursts": Sensor(replace(CHIRPS, frame_period=0.12), 32, chirps=32),
}
TOML = 'dims = ["time", "range"]\ncarrier_frequency = 4.3e9\nsample_rate = 1e9\nprf = 240.0\n'
TOML += "range_start = 0.0\n"


@dataclass(frozen=True, kw_only=True, eq=False)
class Projection(Model):
    """Scores that depend on every pixel."""

    def _run(self, images):
        flat = images.reshape(*images.shape[:2], -1)
        weights = np.random.default_rng(0).normal(0, 0.1, (flat.shape[-1], len(self.classes)))
        return softmax(flat @ weights, axis=-1).astype(np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class Alarmist(Model):
    """Sure of a fall whatever it sees, and in two minds about which kind."""

    def _run(self, images):
        return np.tile(np.float32([0.5, 0.49, 0.01]), (*images.shape[:2], 1))


def model(kind=Alarmist, duration=5.0, views=VIEWS, window=None, **options):
    grid = rd.Grid(near=2.1, far=5.5, speed=3.5, duration=duration)
    record = Settings(size=16, views=views, grid=grid, window=window, options=options).attrs()
    return kind(
        classes=("fall_left", "fall_right", "sit"),
        views=views,
        image_shape=(16, 16, 1),
        fusion="product",
        validation_accuracy=dict.fromkeys(views, 1.0),
        weight=dict.fromkeys(views, 1.0),
        settings=record["study_settings"],
    )


@cache
def fall(radar="baseband", duration=12.0):
    """Eight seconds of standing still, a fall, and lying still."""
    action = rd.simulate.ACTIONS["fall_backwards"]
    moves = rd.simulate.Move(duration / 2, action.start), *action.moves
    action = replace(action, moves=moves)
    return rd.simulate.recording(action, radar=RADARS[radar], duration=duration)


@cache
def empty_room(radar="baseband", duration=12.0):
    return rd.simulate.point_targets([3, 4.4], radar=RADARS[radar], duration=duration, noise=1e-3)


def told(events):
    return [(event.event, event.label) for event in events][1:-1]


CASES = {
    "baseband": ("baseband", {}),
    "rf": ("rf", {"gate": (2.0, 5.6)}),
    "chirps": ("chirps", {"clutter": None}),
    "bursts": ("bursts", {}),
    "canceller": ("baseband", {"chain": "sercnet"}),
    "burst canceller": ("bursts", {"clutter": "mti"}),
    "empty room": ("chirps", {"clutter": "empty"}),
    "lost frames": ("baseband", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_streamed_scores_equal_offline_ones_for_any_chunking(case, tmp_path):
    radar, options = CASES[case]
    if options.get("clutter") == "empty":
        options = {"clutter": empty_room(radar)}
    raw, net = fall(radar, 7.2), model(Projection, 4.0, **options)
    if case == "lost frames":
        raw = raw.drop_isel(time=[100, 101, 640, *range(1200, 1330)])
    rd.save(raw, tmp_path / "raw.nc")
    starts = 0.5 * np.arange(7)
    spans = pd.DataFrame({"path": "raw.nc", "start": starts, "end": starts + 4})
    spans.to_csv(tmp_path / "windows.csv", index=False)
    offline = rn.predict(net, tmp_path / "windows.csv", progress=False)["fused"].values
    assert np.ptp(offline, axis=0).max() > 0.01
    whole = list(rn.Monitor(net).run(raw))

    @settings(max_examples=5)
    @given(st.lists(st.integers(0, len(raw)), max_size=12), st.integers(0, len(raw) - 9))
    def check(cuts, singles):
        edges = sorted([0, *cuts, *range(singles, singles + 9), len(raw)])
        events = list(rn.Monitor(net, scores=True).run(raw[a:b] for a, b in pairwise(edges)))
        windows = [event for event in events if event.event == "scores"]
        np.testing.assert_allclose([event.start for event in windows], starts)
        streamed = [list(event.scores.values()) for event in windows]
        np.testing.assert_allclose(streamed, offline, atol=1e-4)
        assert told(event for event in events if not event.scores) == told(whole)

    check()


def test_bare_arrays_give_the_events_of_labelled_frames():
    for name in "baseband", "bursts":
        raw = fall(name)
        chunks = np.array_split(raw.values, 37)
        bare = rn.Monitor(model(), radar=RADARS[name].radar).run(chunks)
        assert list(map(str, bare)) == list(map(str, rn.Monitor(model()).run(raw)))
    assert told(rn.Monitor(model()).run(iter(raw))) == told(rn.Monitor(model()).run(raw))


def test_only_the_ends_of_a_window_are_computed_again(monkeypatch):
    transformed, original = [], sliding._summed_spectra

    def counted(pulses, starts, *rest):
        transformed.append(len(starts))
        return original(pulses, starts, *rest)

    monkeypatch.setattr(sliding, "_summed_spectra", counted)
    monitor, raw = rn.Monitor(model(duration=10.0), scores=True), empty_room()
    monitor.push(raw[:2640])
    transformed.clear()
    monitor.push(raw[2640:2760])
    assert 0 < sum(transformed) < 60  # of the window's 197 Doppler spectra


def test_memory_is_flat_over_ten_hours():
    """A slow radar and long windows keep this quick; benchmarks/monitoring.py has the paper's."""
    frames = np.random.default_rng(0).normal(0, 0.01, (4800, 104)).view(complex)
    frames[:, 20] += 1
    frames[1000:1100, 25] += np.exp(2.5j * np.arange(100))
    radar = replace(UWB, carrier_frequency=1e8, prf=8.0)
    monitor = rn.Monitor(model(duration=200.0), hop=50.0, radar=radar)
    falls, held = 0, []
    for _ in range(2):
        for _ in range(54 if held else 6):
            falls += sum(event.event == "fall" for event in monitor.push(frames))
        gc.collect()
        held.append([sys.getallocatedblocks(), psutil.Process().memory_info().rss])
    objects, resident = np.diff(held, axis=0)[0]
    assert falls == 60
    assert objects < 500 and resident < 10e6  # nine hours are 648 windows, and 108 MB of frames


@pytest.mark.parametrize("radar", RADARS)
def test_one_fall_is_one_event_and_stillness_is_no_action(radar):
    events = list(rn.Monitor(model()).run(fall(radar, 18.0)))
    assert told(events) == [("idle", "still"), ("fall", "fall_left"), ("idle", "still")]
    assert 7 < events[2].start < 11 and events[2].time < events[2].start + 5.5
    assert told(rn.Monitor(model()).run(empty_room(radar))) == [("idle", "empty")]


def test_a_movement_of_no_class_is_not_forced_into_one():
    events = rn.Monitor(model(), falls=[], threshold=0.7).run(fall())
    assert told(events) == [("idle", "still"), ("movement", None)]


def test_a_recording_shorter_than_a_window_is_still_judged():
    raw = rd.simulate.recording("fall_sideways", radar=RADARS["baseband"], duration=3.5)
    assert told(rn.Monitor(model()).run(raw)) == [("fall", "fall_left")]


@pytest.mark.parametrize(("second", "alarms"), [(12.0, 1), (15.0, 2)])
def test_a_fall_seen_from_the_movement_before_it_is_told_once(second, alarms):
    tracker, events = Actions(("fall", "sit"), ["fall"], 5.0, 0.5, 0.6), []
    times = np.r_[np.arange(10, 10.5, 0.05), np.arange(second, second + 1, 0.05)]
    for start in np.arange(0, 20, 0.5):
        seen = times[(start < times) & (times < start + 5)]
        sight = Sight(start, start + 5, True, seen.copy, lambda: True, lambda: np.array([1.0, 0]))
        events += tracker.see(sight)
    assert [event.event for event in events] == ["idle", *["fall"] * alarms, "idle"]


def test_postures_are_told_when_they_change():
    tracker = Postures(("fallen", "lying", "sitting"), ["fallen"], 10.0, 0.5, 0.6)
    shown = [1] * 10 + [2] + [1] * 10 + [2] * 10 + [0] * 10 + [None] * 10
    events = []
    for step, index in enumerate(shown):
        scores, present = (lambda i=index: np.eye(3)[i]), (lambda i=index: i is not None)
        events += tracker.see(
            Sight(step / 2, step / 2 + 10, True, lambda: np.empty(0), present, scores)
        )
    assert [(event.event, event.label) for event in events] == [
        ("posture", "lying"),
        ("posture", "sitting"),
        ("fall", "fallen"),
        ("idle", "empty"),
    ]


def test_a_model_of_still_bodies_is_asked_about_them_but_not_about_an_empty_room():
    net = model(duration=10.0, window=10.0, views=("range_time", "micro_motion"), chain="mdscnet")
    breathing = rd.simulate.breather(3.0, radar=RADARS["baseband"], duration=13.0)
    assert told(rn.Monitor(net, hop=2.0).run(breathing)) == [("fall", "fall_left")]
    assert told(rn.Monitor(net, hop=2.0).run(empty_room())) == [("idle", "empty")]


def spoilt(raw, how):
    values, rng = raw.values.copy(), np.random.default_rng(1)
    first, stop = len(raw) // 2, len(raw) * 7 // 12
    part = values[first:stop].view(np.float32)
    match how:
        case "gap":
            return raw.drop_isel({raw.dims[0]: range(first, stop)})
        case "not_finite":
            part[:] = rng.integers(0, 2**32, part.shape, np.uint32).view(np.float32)
            part[..., 3] = np.nan
        case "blank":
            part[:] = 0
        case "frozen":
            values[first:stop] = values[first - 1]
        case "saturated":
            part[:] = (1e4 * part).clip(-3, 3)
        case "garbage":
            part[:] = rng.normal(0, 0.3, part.shape)
    return raw.copy(data=values)


@pytest.mark.parametrize("radar", ["rf", "bursts"])
@pytest.mark.parametrize("how", ["gap", "not_finite", "blank", "frozen", "saturated", "garbage"])
def test_a_failing_radar_is_an_event_and_so_is_its_recovery(radar, how):
    events = list(rn.Monitor(model()).run(spoilt(empty_room(radar), how)))
    idle = ("idle", "empty")
    assert told(events) == [idle, ("fault", how), ("recovered", None), idle]
    assert 5.8 < events[2].start <= events[2].time < 6.6 and 7.7 < events[3].time < 8.3


def test_a_bad_frame_is_reported_and_hides_no_fall():
    raw = fall().copy()
    raw[0, 5], raw[1700, 5], raw[2000, 7] = np.nan, np.inf, 1e9
    events = told(rn.Monitor(model()).run(raw))
    assert [label for event, label in events if event == "fault"] == [
        *["not_finite"] * 2,
        "garbage",
    ]
    assert events.count(("fall", "fall_left")) == 1


def test_frames_that_a_reader_marked_are_a_fault():
    raw = empty_room("bursts")
    events = rn.Monitor(model()).run(raw.assign_coords(damaged=raw.frame > 8))
    assert told(events) == [("idle", "empty"), ("fault", "blank")]


def test_noise_from_the_start_is_garbage():
    raw = rd.simulate.point_targets(1, amplitudes=0, radar=RADARS["rf"], duration=7, noise=1)
    assert told(rn.Monitor(model()).run(raw)) == [("fault", "garbage")]


def test_real_recordings_have_no_faults(real_data):
    folder = real_data / "uwb_exercises"
    recordings = [rd.read(path, config=folder / "radar.toml") for path in folder.rglob("*.npy")]
    others = "pulson/101_P1.mat", "ti/four_lane", *real_data.glob("xethru/*baseband_recording")
    for raw in *recordings, *(rd.read(real_data / name) for name in others):
        found = Windows(100.0, 100.0, (), {}, lambda raw: None).push(raw)
        assert [change for change in found if isinstance(change, Change)] == []


def test_a_steady_loss_of_frames_is_a_fault_but_a_rare_one_is_not():
    raw, chance = empty_room(), np.random.default_rng(0).random(2880)
    assert told(rn.Monitor(model()).run(raw[chance > 0.05])) == [("idle", "empty")]
    assert told(rn.Monitor(model()).run(raw[chance > 0.5])) == [("fault", "gap")]


def test_silence_is_a_fault_and_does_not_swallow_or_repeat_the_last_fall():
    monitor, raw = rn.Monitor(model(), timeout=0.01), fall(duration=18.0)
    cut = int(240 * (next(e for e in rn.Monitor(model()).run(raw) if e.event == "fall").start + 2))
    assert [event.event for event in monitor.push(raw[:cut])] == ["started", "idle"]
    time.sleep(0.02)
    assert [event.event for event in monitor.push(None)] == ["fall", "fault"]
    assert monitor.push(None) == []
    assert [event.event for event in monitor.push(raw[cut:])] == ["recovered", "idle"]


def test_bad_input_is_named():
    raw = empty_room()
    for options, message in [
        ({"hop": 0}, "hop is 0"),
        ({"hop": 4}, "hop is 4"),
        ({"threshold": 60}, "threshold is 60"),
        ({"falls": ["tumble"]}, "'tumble', but the classes are fall_left"),
    ]:
        with pytest.raises(ValueError, match=message):
            rn.Monitor(model(), **options)
    for chunks, message in [
        ([raw[:9], raw[:9]], "time must keep rising"),
        ([raw[:9], raw[9:20, :40]], "earlier ones had"),
        ([raw[::4]], "prf"),
    ]:
        with pytest.raises(ValueError, match=message):
            list(rn.Monitor(model()).run(chunks))
    with pytest.raises(TypeError, match="radar="):
        rn.Monitor(model()).push(raw.values)
    with pytest.raises(ValueError, match="ready-made images"):
        rn.Monitor(replace(model(), settings=None))


def test_alarms_and_labels_are_matched_one_to_one():
    tally = Tally()
    spans = np.array([[100, 102], [10, 12], [11, 13], [50, 52], [54, 56.0]])
    tally.add(spans, [5, 14, 15, 55, 58, 108], tolerance=5)
    found = tally.scores(hours=2)
    assert (found["events"], found["detected"], found["false_alarms"]) == (4, 3, 3)
    assert (found["recall"], found["false_alarms_per_hour"]) == (0.75, 1.5)
    assert (found["delay"], found["longest_delay"]) == (4, 5)
    assert Tally().scores(30)["false_alarms_per_hour_95"] == pytest.approx(-np.log(0.05) / 30)


def test_scoring_a_manifest(tmp_path):
    rd.save(fall(), tmp_path / "a.nc")
    rd.save(fall("chirps"), tmp_path / "b.nc")
    rd.save(spoilt(empty_room(), "blank"), tmp_path / "c.nc")
    manifest = tmp_path / "days.csv"
    rows = "a.nc;Fall;6,5;9\n./a.nc;sit;1;2\nb.nc;sit;6;9\nc.nc;nobody;;\n"
    manifest.write_text("Path;Label;Start;End\n" + rows)
    found = rn.score_events(model(), manifest)
    assert found["hours"] == 0.01 and found["simulated"]
    assert found["fault_hours"] == pytest.approx(2 / 3600, rel=0.05)
    assert [found["falls"][key] for key in ("events", "detected", "false_alarms")] == [1, 1, 1]
    assert (found["classes"]["sit"]["events"], found["classes"]["sit"]["recall"]) == (2, 0)
    manifest.write_text("path,label,start,end\na.nc,fall,60,70\nlost.nc,fall,1,2\n")
    with pytest.raises(ValueError, match=r"(?s)lost.nc cannot be read.*line 2 has start 60"):
        rn.score_events(model(), manifest)


def test_a_growing_file_gives_each_frame_once(tmp_path):
    raw, path = fall(), tmp_path / "night" / "live.npy"
    path.parent.mkdir()
    (tmp_path / "radar.toml").write_text(TOML)
    np.save(path, raw.values)
    content, chunks = path.read_bytes(), []
    path.write_bytes(content[:15000])
    following = follow(path, patience=0.01, wait=True)
    for stop in 77_777, 77_800, len(content), 0:
        chunks += [chunk.load() for chunk in islice(following, 2) if chunk is not None]
        with path.open("ab") as file:
            file.write(content[path.stat().st_size : stop])
    np.testing.assert_array_equal(np.concatenate(chunks), raw)
    np.testing.assert_allclose(np.concatenate([chunk.time for chunk in chunks]), raw.time)
    np.save(path, raw.values[:50])  # the recorder has started again
    again = next(chunk for chunk in following if chunk is not None)
    assert len(again) == 50 and again.time[0] > raw.time[-1] + 0.5


def test_a_sequence_is_the_same_however_it_is_sliced_and_has_no_seams():
    raw, labels = rd.simulate.sequence(7200, radar=RADARS["baseband"], noise=0)
    again, _ = rd.simulate.sequence(30, radar=RADARS["baseband"], noise=0)
    np.testing.assert_array_equal(raw[2300:2500], again.values[2300:2500])
    steps = np.abs(np.diff(raw[2380:2420], 2, axis=0)).max(axis=1)
    assert steps[17:21].max() < 3 * np.delete(steps, range(17, 21)).max()
    assert 9 <= labels["label"].str.startswith("fall").sum() <= 15
    assert (labels["start"].diff().dropna() > 0).all() and (labels["end"] > labels["start"]).all()
    away = labels[labels["label"] == "absent"].iloc[0]
    assert (
        np.ptp(raw.sel(time=slice(away.start + 1, away.start + 3)).values.real, axis=0).max() < 1e-6
    )
