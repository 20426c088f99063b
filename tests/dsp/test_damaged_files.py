"""A cut or corrupt file gives its true frames on their true axes, or a clear error."""

import struct
import tracemalloc
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import radardsp as rd
from benchmarks import vendor_files as write
from benchmarks.vendor_files import counts

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")

UWB = {"carrier_frequency": 7.29e9, "sample_rate": 2.916e9, "prf": 17.0, "range_start": 0.3}
BARE = UWB | {"dims": ("time", "range")}
REAL = 100 + np.abs(counts((12, 8), top=800))
COMPLEX = counts((12, 8), complex_=True)
ADC = (counts((12, 2, 2, 8)) + 2048).astype("u2")
ECHOES = COMPLEX[:, :1] * np.hanning(8)


def saved(save, name, data):
    return lambda at: (save(at / name, data), at / name)[1]


# The recording, and the pattern of the file in it that gets damaged.
FORMATS = {
    "ancortek": (lambda at: write.ancortek(at / "a.dat", COMPLEX), "*"),
    "pulson log": (lambda at: write.pulson_log(at / "a.csv", REAL, prf=20), "*"),
    "pulson structs": (lambda at: write.pulson_structs(at / "a.mat", REAL, prf=20), "*"),
    "xethru iq": (lambda at: write.xethru(at, COMPLEX), "*_iq_*"),
    "xethru ap": (lambda at: write.xethru(at, COMPLEX, "baseband_ap"), "*_ap_*"),
    "xethru float": (lambda at: write.xethru(at, ECHOES, "datafloat"), "*float*"),
    "xethru meta": (lambda at: write.xethru(at, COMPLEX), "*meta*"),
    "infineon": (lambda at: write.infineon(at, ADC), "*/radar.npy"),
    "infineon config": (lambda at: write.infineon(at, ADC), "*/config.json"),
    "infineon times": (lambda at: write.infineon(at, ADC, times=np.arange(12) / 20), "*/*.csv"),
    "sc1220": (lambda at: write.sc1220(at / "a.txt", COMPLEX.reshape(3, 2, 2, 8)), "*"),
    "bare npy": (saved(np.save, "a.npy", COMPLEX), "*"),
    "bare npz": (saved(np.savez_compressed, "a.npz", COMPLEX), "*"),
    "bare mat": (saved(savemat, "a.mat", {"m": COMPLEX}), "*"),
    "bare mat v7.3": (saved(write.matlab_v73, "a.mat", {"m": COMPLEX}), "*"),
    "bare text": (saved(lambda path, m: np.savetxt(path, m, "%d", ","), "a.csv", REAL), "*"),
    "netcdf": (
        saved(
            lambda path, raw: rd.save(raw, path),
            "a.nc",
            rd.from_array(COMPLEX, rd.UWB(**UWB), dims=BARE["dims"]),
        ),
        "*",
    ),
}


class Sample:
    def __init__(self, name, folder):
        make, pattern = FORMATS[name]
        self.path, self.settings = make(folder), BARE if name.startswith("bare") else {}
        (self.file,) = folder.glob(pattern)
        self.bytes, self.truth = self.file.read_bytes(), rd.read(self.path, **self.settings)

    def read_as(self, data):
        """Return what the damaged file reads as, or None if it is refused by name."""
        self.file.write_bytes(data)
        with warnings.catch_warnings(action="ignore"), little_memory():
            try:
                return rd.read(self.path, **self.settings).load()
            except ValueError as error:
                assert self.path.name in str(error)
                return None

    def assert_true_frames(self, raw, *, wrong_samples=0):
        """Every frame is one of the original's, at its own time, with the other axes unchanged."""
        truth, slow = self.truth, self.truth.dims[0]
        assert (raw.dims, raw.shape[1:]) == (truth.dims, truth.shape[1:])
        same = np.isclose(raw.values[:, None], truth.values).reshape(len(raw), len(truth), -1)
        rows = same.sum(axis=2).argmax(axis=1)
        assert (~same[np.arange(len(raw)), rows]).sum() <= wrong_samples
        expected = truth[rows]
        expected[slow] = expected[slow] - expected[slow][0]
        for name in raw.coords.keys() & truth.coords.keys():
            jitter = 0.4 * float(truth[slow][1]) if name == slow else 0
            np.testing.assert_allclose(raw[name], expected[name], rtol=1e-6, atol=jitter)
        assert raw.coords.keys() >= truth.coords.keys() or raw.unknown_settings


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module", params=FORMATS)
def sample(request, tmp_path_factory):
    return Sample(request.param, tmp_path_factory.mktemp("recording"))


@given(random=st.randoms(use_true_random=True))
def test_a_cut_file(sample, random):
    data = sample.bytes[: random.randrange(len(sample.bytes))]
    raw = sample.read_as(data)
    # Bare text has no header, so a cut in its first line or its last number cannot be seen.
    bare_text = sample.truth.format == "text matrix"
    if raw is not None and not (bare_text and b"\n" not in data):
        sample.assert_true_frames(raw, wrong_samples=bare_text)


@given(random=st.randoms(use_true_random=True))
def test_a_spoilt_byte(sample, random):
    """No vendor's format has a checksum, so a change to one binary sample cannot be seen."""
    at = random.randrange(len(sample.bytes))
    raw = sample.read_as(sample.bytes[:at] + b"\xff" + sample.bytes[at + 1 :])
    if raw is not None:
        sample.assert_true_frames(raw, wrong_samples=1)


@pytest.mark.parametrize("name", ["xethru meta", "netcdf"])
def test_every_spoilt_byte_of_a_header(tmp_path, name):
    """That is all of a meta file, where a wrong rate could hide, and the root of a netCDF file."""
    sample = Sample(name, tmp_path)
    for at in range(len(sample.bytes)) if name == "xethru meta" else range(48, 112):
        raw = sample.read_as(sample.bytes[:at] + b"\xff" + sample.bytes[at + 1 :])
        if raw is not None:
            sample.assert_true_frames(raw)


@given(random=st.randoms(use_true_random=True))
def test_any_damage_gives_finite_frames_on_rising_axes_or_an_error(sample, random):
    at = random.randrange(min(len(sample.bytes), random.choice([300, 10**6])))
    junk = bytes(random.choices(random.choice([range(256), b"0189,.-e\n"]), k=random.randrange(9)))
    raw = sample.read_as(sample.bytes[:at] + junk + sample.bytes[at + random.randrange(9) :])
    if raw is not None:
        assert np.isfinite(raw.values).all()
        assert all((np.diff(axis) > 0).all() for axis in raw.indexes.values())


@pytest.mark.parametrize(
    ("name", "true", "absurd"),
    [
        ("ancortek", b"8.000000\r", b"8e12\r"),
        ("pulson log", b", 1, 8, ", b", 1, 8000000000000, "),
        ("xethru iq", struct.pack("<If", 8, 0.0514), struct.pack("<If", 2**32 - 1, 0.0514)),
        ("sc1220", b"points: 8", b"points: 800000000"),
        ("infineon", b"(12, 2, 2, 8), }        ", b"(1200000000, 2, 2, 8), }"),
        ("bare npy", b"(12, 8), }          ", b"(120000000000, 8), }"),
        ("bare mat", struct.pack("<2i", 12, 8), struct.pack("<2i", 2**31 - 1, 2**31 - 1)),
    ],
)
def test_an_absurd_size_is_refused(tmp_path, name, true, absurd):
    sample = Sample(name, tmp_path)
    assert true in sample.bytes
    assert sample.read_as(sample.bytes.replace(true, absurd)) is None
