"""Write DCA1000 captures and their side files, word by word from the vendor's layouts."""

import json
import struct
from dataclasses import dataclass

import numpy as np

from tests.dsp.scenes import beat


@dataclass(frozen=True)
class Capture:
    frames: int = 4
    loops: int = 16
    masks: tuple = (1,)
    rx_mask: int = 15
    samples: int = 64
    real: bool = False
    bits: int = 16
    swap: int = 0
    lanes: int = 2
    padded: bool = False
    ghz: int = 77

    @property
    def receivers(self):
        return [rx for rx in range(4) if self.rx_mask >> rx & 1]

    @property
    def frame_bytes(self):
        return len(self.words(self.scene())) // self.frames

    def scene(self, targets=((1.5, -0.8, 500.0), (0.6, 0.0, 900.0))):
        """Whole counts as (frame, chirp in firing order, rx, sample)."""
        chirps = self.loops * len(self.masks)
        time = 0.05 * np.arange(self.frames)[:, None] + 100e-6 * np.arange(chirps)
        start = self.ghz * 1e9 + 30e12 * 6e-6
        signal = beat(targets, time, start=start, samples=self.samples)[:, :, None]
        signal = signal * np.exp(1j * np.array(self.receivers))[:, None]
        signal = np.round(signal + np.random.default_rng(0).normal(0, 3, signal.shape))
        return signal.real if self.real else signal

    def words(self, scene):
        parts = [scene] if self.real else [scene.real, scene.imag][:: -1 if self.swap else 1]
        if self.lanes == 2:
            words = np.stack([part.reshape(-1, 1 if self.real else 2) for part in parts], 1)
        else:
            words = np.stack([part.swapaxes(-1, -2) for part in parts], -2)
            if self.padded:
                words, used = np.zeros((*words.shape[:-1], 4)), words
                words[..., self.receivers] = used
        return (words.astype(np.int64) % 2**self.bits).astype("<u2").tobytes()

    def cfg(self):
        chirps = "".join(f"chirpCfg {i} {i} 0 0 0 0 0 {m}\n" for i, m in enumerate(self.masks))
        return (
            f"% made for a test\nsensorStop\nflushCfg\nchannelCfg {self.rx_mask} 7 0\n"
            f"adcCfg {(self.bits - 12) // 2} {1 - self.real}\n"
            f"adcbufCfg -1 {self.real:d} {self.swap} {self.lanes == 2:d} 1\n"
            f"profileCfg 0 {self.ghz} 40 6 60 0 0 30 1 {self.samples} 2000 0 0 30\n{chirps}"
            f"frameCfg 0 {len(self.masks) - 1} {self.loops} {self.frames} 50 1 0\nsensorStart\n"
        )

    def log(self, chip=None):
        unit = (3.6 if self.ghz > 70 else 2.7) / 2**26
        start, slope = round(self.ghz / unit), round(30 / (unit * 9e5))
        calls = [
            f"select_chip_version,{chip or ('AR1642' if self.ghz > 70 else 'IWR6843')}",
            f"ChannelConfig,7,{self.rx_mask}",
            f"DataFmtConfig,{self.rx_mask},{(self.bits - 12) // 2},{1 - self.real},"
            f"{self.swap},{self.lanes == 2:d}",
            f"LaneConfig,{2**self.lanes - 1}",
            "ProfileConfig,0,1435384036,100,600,9000,0,0,99,0,128,9000,0,0,30",
            f"ProfileConfig,0,{start},4000,600,6000,0,0,{slope},0,{self.samples},2000,0,0,30",
            *(f"ChirpConfig,{i},{i},0,0,0,0,0,{mask}" for i, mask in enumerate(self.masks)),
            f"FrameConfig,0,{len(self.masks) - 1},{self.frames},{self.loops},10000000,0,512",
        ]
        lines = [f"{call},0," for call in calls] + ["FrameConfig,0,0,9,9,9,0,512,-1,"]
        return "".join(f"07-Aug-2023 12:09:03: API:{line}\r\n" for line in lines)

    def json(self):
        profile = {
            "profileId": 0,
            "startFreqConst_GHz": self.ghz,
            "idleTimeConst_usec": 40.0,
            "adcStartTimeConst_usec": 6.0,
            "rampEndTime_usec": 60.0,
            "freqSlopeConst_MHz_usec": 30.0,
            "numAdcSamples": self.samples,
            "digOutSampleRate": 2000.0,
        }
        rf = {
            "rlChanCfg_t": {"rxChannelEn": hex(self.rx_mask)},
            "rlAdcOutCfg_t": {
                "fmt": {"b2AdcBits": (self.bits - 12) // 2, "b2AdcOutFmt": 1 - self.real}
            },
            "rlProfiles": [{"rlProfileCfg_t": profile}],
            "rlChirps": [{"rlChirpCfg_t": {"txEnable": hex(mask)}} for mask in self.masks],
            "rlFrameCfg_t": {
                "chirpStartIdx": 0,
                "chirpEndIdx": len(self.masks) - 1,
                "numLoops": self.loops,
                "numFrames": self.frames,
                "framePeriodicity_msec": 50.0,
            },
        }
        capture = {
            "rlDevDataFmtCfg_t": {"iqSwapSel": self.swap, "chInterleave": int(self.lanes == 2)},
            "rlDevLaneEnable_t": {"laneEn": hex(2**self.lanes - 1)},
        }
        device = {"rfConfig": rf, "rawDataCaptureConfig": capture}
        return json.dumps({"mmWaveDevices": [device]}, indent=1)

    def side_file(self, folder, side="cfg"):
        name = {"cfg": "radar.cfg", "log": "adc_data_LogFile.txt", "json": "setup.mmwave.json"}[
            side
        ]
        (folder / name).write_bytes(getattr(self, side)().encode())
        return folder / name

    def write(self, folder, data=None, side="cfg", name="adc_data.bin"):
        self.side_file(folder, side)
        (folder / name).write_bytes(self.words(self.scene()) if data is None else data)
        return folder / name


def packets(data, size=1456):
    payloads = [(start, data[start : start + size]) for start in range(0, len(data), size)]
    return [
        struct.pack("<II", number, len(payload)) + start.to_bytes(6, "little") + payload
        for number, (start, payload) in enumerate(payloads, 1)
    ]
