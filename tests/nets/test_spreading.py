import os
import signal
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest

import radardsp as rd
import radarnets as rn
from radardsp import workers
from radardsp.cache import Cache

QUICK = {"recipe": rn.Recipe(batch_size=8), "epochs": 6, "progress": False}

ON_THREE_DEVICES = """
import sys
import radardsp as rd, radarnets as rn
from radarnets.training import engine
from tests.nets.conftest import Small

def spy(*arguments, compile_=engine.compile_for):
    compiled = compile_(*arguments)
    losses = compiled.advance.output_shardings[1]
    print(compiled.width, len(losses.device_set), losses.shard_shape((compiled.width, 1))[0])
    return compiled

engine.compile_for = spy
options = {"recipe": rn.Recipe(batch_size=8), "epochs": 6, "progress": False}
rd.save(rn.cross_validate(rd.load(sys.argv[1]), Small(), **options), sys.argv[2])
"""


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_workers_build_the_study_of_a_local_run(tmp_path, client, monkeypatch):
    for subject in range(3):
        rd.save(rd.simulate.recording("sit_down", subject=subject), tmp_path / f"sit-{subject}.nc")
    monkeypatch.chdir(tmp_path)  # the workers stay where they were
    options = {"pattern": "{label}-{subject}.nc", "size": 8, "window": 3.0, "progress": False}
    local = rd.read_study(".", **options)
    monkeypatch.setattr("radardsp.study.building.draw", None)  # only here, not on the workers
    assert rd.read_study(".", scheduler=client.scheduler.address, **options).identical(local)
    (tmp_path / "sit-3.nc").write_text("no frames")
    with pytest.raises(ValueError, match=r"sit-3\.nc cannot be read"):
        rd.read_study(".", scheduler=client, **options)


def test_workers_with_other_code_are_refused(client, monkeypatch):
    monkeypatch.setattr(workers, "code_version", lambda package: "the next release")
    with pytest.raises(ValueError, match="a worker runs other code"):
        workers.spread(abs, [1], print, client)


def test_a_worker_is_killed_and_the_predictions_match(tmp_path, client, make_study, monkeypatch):
    study = make_study(views=("doppler_time", "photo"), signal=0.05)
    dense = nn.Dense(3, kernel_init=nn.initializers.uniform())
    module = nn.Sequential([lambda images: images.mean((2, 3)), dense])  # must travel by value
    options = {"recipe": "paper", "epochs": 3, "progress": False}
    local = rn.cross_validate(study, module, **options)
    put, killed = Cache.put, []

    def kill_a_busy_worker_once(*arguments):
        if not killed:
            busy = next(worker for worker, tasks in client.processing().items() if tasks)
            killed.append(pids[busy])
            os.kill(pids[busy], signal.SIGKILL)
        put(*arguments)

    pids = client.run(os.getpid)
    monkeypatch.setattr(Cache, "put", kill_a_busy_worker_once)
    monkeypatch.setattr("radarnets.training.engine.compile_for", None)
    result = rn.cross_validate(study, module, scheduler=client, cache=tmp_path, **options)
    assert killed and result.identical(local)
    assert rn.cross_validate(study, module, cache=tmp_path, **options).identical(local)


def test_a_scheduler_is_not_one_of_dasks_names(make_study, small):
    with pytest.raises(ValueError, match="scheduler is 'threads', but must be"):
        rn.cross_validate(make_study(), small, scheduler="threads", **QUICK)


def test_several_devices_share_the_fold_axis(tmp_path, make_study, small):
    study = make_study(signal=0.05)  # four unequal folds, so the second round is ragged
    rd.save(study, tmp_path / "study.nc")
    printed = subprocess.check_output(
        [sys.executable, "-c", ON_THREE_DEVICES, tmp_path / "study.nc", tmp_path / "result.nc"],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"},
        cwd=Path(__file__).parents[2],
        text=True,
    )
    assert printed == "3 3 1\n"
    sharded, local = rd.load(tmp_path / "result.nc"), rn.cross_validate(study, small, **QUICK)
    for name in ("probability", "loss"):
        np.testing.assert_allclose(sharded[name], local[name], atol=1e-4)
