"""An unchanged script on a `pjrt://` pod of real processes on loopback."""

import json
import pathlib
import signal

import numpy as np
import pytest

from tests import support
from tests.distribution.support import Job
from tests.tpu.pod import script

pytestmark = [pytest.mark.large, support.needs_pjrt]

RUN = ["-m", "estimator_kit.run"]
SCRIPT = pathlib.Path(script.__file__)


@pytest.fixture
def job(tmp_path):
    with Job(tmp_path) as job:
        yield job


def results_of(job):
    paths = (job.folder / name / "results.json" for name in job.processes)
    first, *others = (json.loads(path.read_text()) for path in paths)
    assert others == [first] * len(others)
    return first


@pytest.mark.parametrize("hosts", [2, pytest.param(4, marks=pytest.mark.exhaustive)])
def test_hosts_train_evaluate_and_export_as_one_does(job, tmp_path, hosts):
    cluster = job.cluster(chief=1, worker=hosts - 1)
    job.start(cluster, *RUN, SCRIPT, f"pjrt://cpu:{8 // hosts}", tmp_path, "Everything")
    alone, together = tmp_path / "alone", tmp_path / "Everything"
    expected = script.run("pjrt://cpu:8", alone, "Everything")
    job.expect()
    support.assert_same_checkpoints(alone, together)
    found = results_of(job)["Everything"]
    assert [found.pop("export")] == list(map(str, (together / "export").iterdir()))
    del expected["export"]
    assert found == pytest.approx(expected, abs=1e-5)
    assert (found["seen"], found["label"]) == (80, pytest.approx(script.Y.mean(), abs=1e-6))
    for folder in (".", "eval"):
        events = [sorted(x.glob(f"{folder}/events.*")) for x in (alone, together)]
        assert len({path.name.split(".")[-3] for path in events[1] if path.suffix == ".v2"}) <= 1
        losses = [support.scalars(x / folder, "loss") for x in (alone, together)]
        np.testing.assert_allclose(*losses, atol=1e-5)


@pytest.mark.exhaustive
def test_an_input_fn_that_does_not_shard_is_read_once(job, tmp_path):
    names = ["Unsharded", "UnshardedHostBatches"]
    job.start(job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", tmp_path, *names)
    for name in names:
        script.run("virtual://4", tmp_path / "alone" / name, name)
    job.expect()
    for name in names:
        support.assert_same_checkpoints(tmp_path / "alone" / name, tmp_path / name)
    assert results_of(job)["Unsharded"]["label"] == pytest.approx(script.Y.mean(), abs=1e-6)
    assert job.log("worker1").count("keeps its own part") == 1


@pytest.mark.exhaustive
def test_unread_predictions_a_caught_error_and_a_shuffle_without_a_seed(job, tmp_path):
    job.start(
        job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", tmp_path, "CarriesOn", "Unseeded"
    )
    expected = script.run("virtual://4", tmp_path / "alone", "CarriesOn")
    job.expect()
    wanted = {"CarriesOn": expected, "Unseeded": script.Y.mean()}
    assert results_of(job) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.exhaustive
def test_hosts_that_share_no_model_directory_are_told_so(job):
    job.start(job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", "own", "Everything")
    job.expect(1)
    assert "model_dir that all of them share" in job.log("worker1")


@pytest.mark.exhaustive
def test_each_kind_of_input_and_embeddings(job, tmp_path):
    names = ["Broadcast", "WholeHostBatches", "Embeds", "InTurns", "Predicts"]
    job.start(job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", tmp_path, *names)
    expected = {x: script.run("virtual://4", tmp_path / "alone" / x, x) for x in names}
    job.expect()
    for name in names[:4]:
        support.assert_same_checkpoints(tmp_path / "alone" / name, tmp_path / name)
    found = results_of(job)
    assert found["InTurns"] == pytest.approx(expected["InTurns"], abs=1e-5)
    assert len(list(tmp_path.glob("InTurns/export/best/*"))) == 1
    np.testing.assert_allclose(found["Predicts"]["y"], expected["Predicts"]["y"], atol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("victim", ["worker0", "worker1"])
def test_sigterm_to_one_host_saves_once_and_ends_all(job, tmp_path, victim):
    job.start(job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", tmp_path, "Dawdles")
    job.wait_until(lambda: job.log(victim).count("A loop is over") > 1)
    job.processes[victim].terminate()
    job.expect_sigterm()
    step = 5 * job.log(victim).count("A loop is over")
    saved = {path.stem for path in (tmp_path / "Dawdles").glob("*.index")}
    assert saved == {"model.ckpt-0", f"model.ckpt-{step}"}


@pytest.mark.parametrize(
    ("victim", "other"),
    [("worker0", "worker1"), pytest.param("worker1", "worker0", marks=pytest.mark.exhaustive)],
)
def test_the_loss_of_a_host_ends_the_others_with_42(job, tmp_path, victim, other):
    job.start(job.cluster(worker=2), *RUN, SCRIPT, "pjrt://cpu:2", tmp_path, "Dawdles")
    job.wait_until(lambda: "A loop is over" in job.log(victim))
    job.processes[victim].kill()
    job.expect(42, **{victim: -signal.SIGKILL})
    assert "has left the pod" in job.log(other)


@pytest.mark.exhaustive
def test_slurm_names_the_hosts(job, tmp_path):
    cluster = job.cluster(worker=2)
    port = cluster["worker"][0].rpartition(":")[2]
    slurm = {"JOB_ID": "7", "STEP_NODELIST": "127.0.0.1", "NTASKS": "2", "STEP_NUM_TASKS": "2"}
    for rank in range(2):
        own = slurm | {"PROCID": str(rank), "LOCALID": "0"}
        job.start(
            cluster,
            *[*RUN, SCRIPT, "pjrt://cpu:2", tmp_path, "Case"],
            tasks=[("worker", rank)],
            TF_CONFIG="{}",
            JAX_COORDINATOR_PORT=port,
            **{f"SLURM_{name}": value for name, value in own.items()},
        )
    script.run("virtual://4", tmp_path / "alone", "Case")
    job.expect()
    support.assert_same_checkpoints(tmp_path / "alone", tmp_path / "Case")
    assert len(list((tmp_path / "Case").glob("*.v2"))) == 1
