import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import radardsp as rd
from radardsp.cache import Cache, digest
from radardsp.files import exclusive, together
from radardsp.study import building, recordings

TOML = """kind = "uwb"
dims = ["time", "range"]
carrier_frequency = 7e9
sample_rate = 3e9
range_start = 0.5
prf = {}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Read three recordings with a cache, and return how many of them were mapped."""
    rng, mapped, draw = np.random.default_rng(0), [], building._draw_spans
    for name in "abc":
        np.save(tmp_path / f"{name}.npy", rng.standard_normal((200, 32, 2), "f").view("F")[..., 0])
    (tmp_path / "radar.toml").write_text(TOML.format(100.0))
    monkeypatch.setattr(building, "_draw_spans", lambda *a: (mapped.append(1), draw(*a))[1])

    def read(**options):
        options = {"pattern": "{label}.npy", "size": 8, "progress": False, **options}
        expected = rd.read_study(tmp_path, **options)
        mapped.clear()
        assert rd.read_study(tmp_path, cache=tmp_path / "cache", **options).identical(expected)
        return len(mapped)

    return read


def test_maps_are_kept_until_anything_behind_them_changes(tmp_path, read):
    assert [read(), read()] == [3, 0]
    empty = rd.read(tmp_path / "a.npy")
    for options in ({"size": 9}, {"window": 1.0}, {"clutter": empty}, {"clutter": 2 * empty}):
        assert [read(**options), read(**options)] == [3, 0]
    grid = rd.Grid(far=3, speed=1, duration=4)
    assert read(grid=grid) == 3
    (tmp_path / "radar.toml").write_text(TOML.format(100.0).replace("7e9", "8e9"))
    assert read(grid=grid) == 3


@pytest.mark.parametrize("hashed", [2**18, 64])
def test_an_edit_of_one_value_is_seen_even_between_hashed_frames(
    tmp_path, read, monkeypatch, hashed
):
    monkeypatch.setattr(recordings, "_HASHED_SAMPLES", hashed)
    assert [read(), read()] == [3, 0]
    frames = np.load(tmp_path / "b.npy")
    frames[7, 7] = 99
    np.save(tmp_path / "b.npy", frames)
    assert read() == 1


def test_any_damage_to_a_piece_is_a_miss_or_harmless(tmp_path):
    kept, arrays = Cache(tmp_path, "maps", "radardsp"), {"images": np.arange(9.0)}
    kept.put("key", arrays)
    (path,) = (tmp_path / "maps").iterdir()
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            found = kept.get("key")
            assert found is None or digest(found) == digest(arrays)


def test_digests_tell_apart_what_looks_alike():
    zeros = np.zeros(4, np.int32)
    values = [zeros, zeros.view("f"), zeros.reshape(2, 2), 1, "1", None, [[1], 2], [1, [2]], b"1"]
    assert len(set(map(digest, values))) == len(values)
    assert digest(np.arange(9)[::2], np.int64(3)) == digest(np.arange(0, 9, 2), 3)


def test_a_second_run_is_kept_out_until_the_first_ends(tmp_path):
    def second():
        with together(tmp_path / "out", ["a"], overwrite=True) as (path,):
            path.write_text(threading.current_thread().name)

    with ThreadPoolExecutor(1) as other:
        with exclusive(tmp_path / "out"):
            second()  # the holder itself may
            with pytest.raises(BlockingIOError, match="another run is writing"):
                other.submit(second).result()
        other.submit(second).result()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a"]
    assert (tmp_path / "out" / "a").read_text() != threading.current_thread().name


def test_files_written_together_are_never_of_two_runs(tmp_path, monkeypatch):
    def write(text, fail=False):
        with together(tmp_path, ["a", "b"], overwrite=True) as paths:
            for path in paths:
                path.write_text(text)
                if fail:
                    raise OSError("full")

    def contents():
        with exclusive(tmp_path):
            pass
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    write("old")
    with pytest.raises(OSError, match="full"):
        write("new", fail=True)
    assert contents() == {"a": "old", "b": "old"}
    replace = Path.replace
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(
            Path, "replace", lambda path, to: 1 / (path.name != "b") and replace(path, to)
        )
        write("new")
    assert contents() == {"a": "new", "b": "new"}
