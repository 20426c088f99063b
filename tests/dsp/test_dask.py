import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import radardsp as rd
from benchmarks.angle_errors import scene
from benchmarks.false_alarms import FMCW, PULSES, UWB, noise
from tests.dsp.captures import Capture
from tests.dsp.scenes import uwb

dask = pytest.importorskip("dask")

BURSTS = scene("IWR6843ISK", 60e9, (1, 4), [(3.0, 1.0, 20, 0)], (5, 16, 32)).drop_vars("tx_delay")
RECORDINGS = {
    "bursts": BURSTS,
    "one burst": BURSTS[0],
    "real, short bursts": noise(FMCW, ("frame", "rx", "chirp", "fast_time"), (40, 4, 2, 32), False),
    "baseband with gaps": noise(UWB, PULSES, (2, 600, 4, 24))
    .drop_isel(time=[7, *range(200, 260)])
    .T,
    "rf": uwb([(0.7, 0.1, 1.0)], rf=True, prf=50.0, pulses=150, samples=128).expand_dims(rx=4),
}


@contextmanager
def no_computing():
    def refuse(*args, **kwargs):
        raise AssertionError("the array was computed")

    with dask.config.set(scheduler=refuse):
        yield


def everything(raw, clutter):
    antennas = "IWR6843ISK"
    maps = rd.maps(raw, clutter=clutter)
    return maps | {
        "profiles": rd.range_profiles(raw, clutter=clutter),
        "alone": rd.range_time(raw, clutter=clutter),
        "capon": rd.range_angle(raw, antennas=antennas, clutter=clutter, method="capon"),
    }


def assert_equal(lazy, eager):
    assert all(array.chunks for array in lazy.values())
    for ours, theirs in zip(dask.compute(*lazy.values()), eager.values(), strict=True):
        xr.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=0)
        assert (ours.dtype, ours.name, ours.attrs) == (theirs.dtype, theirs.name, theirs.attrs)


@pytest.mark.parametrize("name", RECORDINGS)
@settings(max_examples=5)
@given(st.sampled_from(["auto", "mean", "mti", None, "room"]), st.randoms(use_true_random=True))
def test_any_chunks_stay_lazy_and_give_the_same(name, clutter, random):
    raw = RECORDINGS[name]
    cut = random.sample(raw.dims, 2)
    chunked = raw.chunk(
        {dim: random.randint(-(-raw.sizes[dim] // 4), raw.sizes[dim]) for dim in cut}
    )
    with (
        mock.patch.multiple("radardsp.dsp.profiles", BLOCK_BYTES=2**14, _SEGMENT_BYTES=1),
        mock.patch("radardsp.dsp.blocks.BLOCK_BYTES", 2**14),
    ):
        with no_computing():
            lazy = everything(chunked, chunked * 0.5 if clutter == "room" else clutter)
        assert_equal(lazy, everything(raw, raw * 0.5 if clutter == "room" else clutter))


def test_the_papers_chain_and_an_empty_room_of_either_kind():
    raw = RECORDINGS["rf"]
    assert_equal(rd.maps(raw.chunk(time=40), chain="sercnet"), rd.maps(raw, chain="sercnet"))
    eager = rd.maps(raw, clutter=raw[:, :20])
    assert_equal(rd.maps(raw.chunk(time=40), clutter=raw[:, :20]), eager)
    assert rd.range_time(raw, clutter=raw[:, :20].chunk()).identical(eager["range_time"])


def test_cfar_stays_lazy_and_detections_are_the_same():
    power = rd.range_doppler(BURSTS)
    maps = {"told": power, "measured": power.mean("frame"), "line": power[:, 3]}
    detect = partial(rd.cfar, pfa=0.05)
    with no_computing():
        lazy = {name: detect(one.chunk(dict.fromkeys(one.dims, 4))) for name, one in maps.items()}
    assert_equal(lazy, {name: detect(one) for name, one in maps.items()})
    find = partial(rd.detections, antennas="IWR6843ISK", pfa=0.01)
    for name, chunks in ("bursts", {"frame": 2, "rx": 3}), ("baseband with gaps", {"time": 300}):
        raw = RECORDINGS[name]
        xr.testing.assert_allclose(find(raw.chunk(chunks)), find(raw))


def test_a_frame_costs_only_the_first_chunk_and_its_own():
    seen = []
    raw = BURSTS.chunk(frame=1)
    data = raw.data.map_blocks(
        lambda x, block_id: seen.append(block_id[0]) or x, meta=raw.data._meta
    )
    with mock.patch("radardsp.dsp.blocks.BLOCK_BYTES", 1):
        rd.range_doppler(raw.copy(data=data))[..., 3].compute()
    assert sorted(seen) == [0, 3]


def test_a_bare_dask_array_is_labelled_lazily():
    chunked = BURSTS.chunk(frame=2)
    with no_computing():
        raw = rd.from_array(chunked.data.astype(complex), FMCW, dims=chunked.dims)
        lazy = rd.maps(raw)
    assert_equal(lazy, rd.maps(rd.from_array(BURSTS.values, FMCW, dims=BURSTS.dims)))


def test_bad_samples_are_refused_when_computed():
    raw = RECORDINGS["rf"]
    for bad, message in (abs(raw), "magnitudes"), (raw.where(raw.time != 2), "'time': 100"):
        lazy = rd.range_doppler(bad.chunk(time=40))
        with pytest.raises(ValueError, match=message):
            lazy.compute()


def test_files_are_read_by_workers_in_other_processes(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster):
        monkeypatch.chdir(tmp_path)  # which the worker does not follow
        monkeypatch.setattr("radardsp.readers.limits.EAGER", 0)
        np.save("scans.npy", RECORDINGS["baseband with gaps"].T[0, :, 0])
        scans = rd.read("scans.npy", dims=("time", "range"), **vars(UWB))
        assert_equal(rd.maps(scans.chunk(time=200)), rd.maps(scans))
        capture = rd.read(Capture(masks=(1, 4, 2)).write(tmp_path).name)
        chunked = capture.chunk(frame=3)
        assert_equal(everything(chunked, "auto"), everything(capture, "auto"))
        marks = [{"": rd.cfar(rd.range_doppler(raw))} for raw in (chunked, capture)]
        assert_equal(*marks)
        find = partial(rd.detections, antennas="AWR1843BOOST")
        xr.testing.assert_allclose(find(chunked), find(capture))


def test_dask_is_not_needed():
    code = (
        "import sys; sys.modules['dask'] = None; import radardsp as rd;"
        "from benchmarks.false_alarms import BURSTS, FMCW, noise;"
        "raw = noise(FMCW, BURSTS, (2, 16, 4, 32));"
        "rd.detections(raw); rd.range_angle(raw, antennas='IWR6843ISK')"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])
