"""The commands of docs/monitoring.md, and ``radarnets monitor`` as a process."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import radardsp as rd
from radarnets.cli import app

PAGE = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text(encoding="utf-8")
SLOW = bool(os.environ.get("RADAR_SLOW_TESTS"))
QUICK = [] if SLOW else ["--size", "16", "--epochs", "1", "--view", "doppler_time"]
WITHOUT_JAX = "import sys; sys.modules['jax'] = None; from radarnets.cli import app; app()"


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.S | re.M)[1]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The folder in which the page's commands have run, and what each printed."""
    folder, printed = tmp_path_factory.mktemp("page"), {}
    with contextlib.chdir(folder):
        exec(first_block("py"), {})
        for line in first_block("sh").splitlines():
            _, command, *arguments = shlex.split(line)
            arguments += QUICK if command == "train" else []
            done = CliRunner().invoke(
                app, [command, *arguments], env={"XDG_CACHE_HOME": str(folder)}
            )
            assert done.exit_code == 0, done.output
            printed[command] = done.stdout
    return folder, printed


def test_the_page_leads_to_a_running_monitor(page):
    events = [json.loads(line) for line in page[1]["monitor"].splitlines()]
    kinds, scores = [event["event"] for event in events], json.loads(page[1]["score-events"])
    assert kinds[0] == "started" and kinds[2:] == ["idle", "ended"]
    assert kinds[1] in (("fall",) if SLOW else ("fall", "activity", "movement"))
    assert (scores["falls"]["events"], scores["falls"]["detected"]) == (1, kinds.count("fall"))


def test_errors_have_no_traceback(page):
    for recording, message in ("lost.nc", "does not exist"), ("nights.csv", "nights.csv"):
        done = CliRunner().invoke(
            app, ["monitor", f"{page[0]}/model.onnx", f"{page[0]}/{recording}"]
        )
        assert done.exit_code == 1 and message in done.stderr and not done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_following_a_file_without_jax(page, tmp_path, ending):
    frames, path = rd.load(page[0] / "night.nc").values, tmp_path / "live.npy"
    (tmp_path / "radar.toml").write_text(
        'dims = ["time", "range"]\ncarrier_frequency = 4.3e9\nsample_rate = 2e9\nprf = 240.0\n'
        "range_start = 0.0\n"
    )
    np.save(path, frames[1200:2500])
    arguments = "monitor", page[0] / "model.onnx", path, "--follow", "--timeout", "0.3"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WITHOUT_JAX, *arguments], **pipes) as process:

        def expect(*kinds):
            assert tuple(json.loads(process.stdout.readline())["event"] for _ in kinds) == kinds

        try:
            expect("started", "idle", "fault")
            if ending == "closed pipe":
                process.stdout.close()
            with path.open("ab") as file:
                file.write(frames[2500:].tobytes())
            if ending == "interrupt":
                expect("recovered", "idle", "fault")
                process.send_signal(signal.SIGTERM)
                expect("ended")
            assert process.wait(60) == {"interrupt": 130, "closed pipe": 141}[ending]
            assert process.stderr.read() == ""
        finally:
            process.kill()
