"""The train command on a `pjrt://` pod of real processes. A host's relative paths are its own."""

import json
import re
import shutil
import signal

import numpy as np
import pytest

from estimator_kit import train
from tests import support
from tests.distribution.support import TRAIN, Job, assert_same_runs

pytestmark = [pytest.mark.large, support.needs_pjrt]

SLOW = """
import time
import tensorflow.compat.v1 as tf

class Slow(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        time.sleep(0.1)
"""

COUNTS = """
import tensorflow.compat.v1 as tf

def model_fn(features, labels, mode, params):
    seen = tf.get_variable("seen", [64], initializer=tf.zeros_initializer())
    x = features["inputs"] if isinstance(features, dict) else features
    if mode == "infer":
        return tf.estimator.tpu.TPUEstimatorSpec(mode, {"x": x})
    counts = tf.tpu.cross_replica_sum(tf.reduce_sum(tf.one_hot(tf.cast(labels, tf.int32), 64), 0))
    step = tf.group(seen.assign_add(counts), tf.train.get_global_step().assign_add(1))
    metrics = lambda x: {"x": tf.metrics.mean(x)}, [x]
    return tf.estimator.tpu.TPUEstimatorSpec(mode, None, tf.reduce_mean(x), step, metrics)
"""

OWN_INPUT = """
import tensorflow.compat.v1 as tf

def input_fn(params):
    rows = tf.data.TextLineDataset("rows.txt").map(tf.strings.to_number).map(lambda x: (x, x))
    return rows.repeat().batch(params["batch_size"], drop_remainder=True)
"""


@pytest.fixture
def job(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW)
    with Job(tmp_path) as job:
        yield job


@pytest.fixture
def flags(tmp_path):
    x = np.random.RandomState(0).randn(203, 4).astype(np.float32)
    np.savez(tmp_path / "a.npz", x=x, y=np.int32(x[:, 0] > x[:, 1]))
    data = [f"--{split}-data={tmp_path}/a.npz" for split in ("train", "eval")]
    sizes = ["--train-batch-size=16", "--eval-batch-size=16", "--iterations-per-loop=5"]
    return [*data, *sizes, "--model=mlp", "--optimizer=momentum", "--seed=1", "--use-tpu"]


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.parametrize("hosts", [2, pytest.param(4, marks=pytest.mark.exhaustive)])
def test_hosts_go_on_from_one_hosts_checkpoint_as_it_would(job, flags, tmp_path, hosts):
    alone, together = tmp_path / "alone", tmp_path / "chief0/run"
    flags += ["--eval-every-steps=10", "--log-every-steps=5"]
    one_host = [*flags, "--tpu=pjrt://cpu:8", f"--model-dir={alone}"]
    assert train.main([*one_host, "--max-steps=3", "--mode=train"]) == 0
    shutil.copytree(alone, together)
    pod = [*flags, f"--tpu=pjrt://cpu:{8 // hosts}", "--model-dir=run", "--max-steps=23"]
    cluster = job.cluster(chief=1, worker=hosts - 1)
    cache = {"JAX_ENABLE_COMPILATION_CACHE": "true", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    job.start(cluster, *TRAIN, *pod, tasks=[("chief", 0)], **cache)
    elsewhere = f"--train-data={shutil.copy(tmp_path / 'a.npz', tmp_path / 'copy.npz')}"
    job.start(cluster, *TRAIN, *pod, elsewhere, tasks=[("worker", i) for i in range(hosts - 1)])
    assert train.main([*one_host, "--max-steps=23"]) == 0
    job.expect()
    assert_same_runs(alone, together)
    assert not list((tmp_path / "worker0").iterdir())
    # At a restart, only the first host would find its programs there.
    assert not (tmp_path / "cache/estimator-kit/xla").exists()
    found = result_in(together)
    assert found["metrics"] == pytest.approx(result_in(alone)["metrics"], abs=1e-5)
    assert (found["metrics"]["examples"], bool(found["export_dir"])) == (203, True)


@pytest.mark.exhaustive
def test_a_run_that_is_killed_and_interrupted_ends_as_an_undisturbed_one(job, flags, tmp_path):
    flags += ["--max-steps=300", "--log-every-steps=5", "--mode=train"]
    run = tmp_path / "worker0/run"
    pod = [*TRAIN, *flags, "--tpu=pjrt://cpu:2", "--model-dir=run", "--hooks=slow:Slow"]

    def saved():
        return sorted(int(re.findall(r"\d+", path.name)[0]) for path in run.glob("*.index"))

    job.start(job.cluster(worker=2), *pod, "--save-checkpoints-steps=20")
    assert train.main([*flags, "--tpu=pjrt://cpu:4", f"--model-dir={tmp_path}/alone"]) == 0
    job.wait_until(lambda: 20 in saved())
    job.processes["worker1"].kill()
    job.expect(42, worker1=-signal.SIGKILL)
    assert re.search("Worker.1 at .* has left the pod", job.log("worker0"))

    before = saved()
    job.start(job.cluster(worker=2), *pod, "--save-checkpoints-steps=1000")
    job.wait_until(lambda: job.log("worker0").count("loss") > 1)
    job.processes["worker1"].terminate()
    job.expect_sigterm()
    assert len(set(saved()) - set(before)) == 1
    assert saved()[-1] < 300

    job.start(job.cluster(worker=2), *pod[:-1])
    job.expect()
    support.assert_same_checkpoints(tmp_path / "alone", run)


@pytest.mark.exhaustive
def test_all_hosts_shuffle_and_encode_as_the_first_does(job, tmp_path):
    (tmp_path / "counts.py").write_text(COUNTS)
    for name, start in (("old", 0), ("new", 1000)):
        rows = "".join(f"{start + row},{row}\n" for row in range(64))
        (tmp_path / f"{name}.csv").write_text(f"x,label\n{rows}")
    flags = ["--use-tpu", "--tpu=pjrt://cpu:2", "--model-dir=run", "--model-fn=counts:model_fn"]
    flags += ["--train-batch-size=16", f"--eval-data={tmp_path}/old.csv"]
    for data, more in (("old", "--max-steps=4"), ("new", "--mode=eval")):
        job.start(
            job.cluster(worker=2), *TRAIN, *flags, f"--train-data={tmp_path}/{data}.csv", more
        )
        job.expect()
        assert (support.checkpoint(tmp_path / "worker0/run")["seen"] == 1).all()
        assert result_in(tmp_path / "worker0/run")["metrics"]["x"] == pytest.approx(0, abs=1e-5)


@pytest.mark.exhaustive
def test_a_host_that_fails_to_set_up_ends_the_first(job, flags):
    cluster, flags = (
        job.cluster(worker=2),
        [*TRAIN, *flags, "--tpu=pjrt://cpu:2", "--model-dir=run"],
    )
    job.start(cluster, *flags, tasks=[("worker", 0)])
    job.start(cluster, *flags, "--train-data=missing.csv", tasks=[("worker", 1)])
    job.expect(42, worker1=2)


@pytest.mark.exhaustive
def test_a_host_that_never_arrives_is_named(job, flags):
    cluster = job.cluster(chief=1, worker=2)
    flags += ["--tpu=pjrt://cpu:2", "--model-dir=run", "--peer-timeout=10"]
    job.start(cluster, *TRAIN, *flags, tasks=[("chief", 0), ("worker", 0)])
    job.expect(42)
    for name in job.processes:
        assert re.search(f"did not join: [^,]*{cluster['worker'][1]}'. Start", job.log(name))


@pytest.mark.exhaustive
def test_a_mistake_that_only_the_first_host_sees_ends_all_without_a_restart(job, flags, tmp_path):
    flags += ["--tpu=pjrt://cpu:2", "--model-dir=run", "--mode=eval"]
    job.start(job.cluster(worker=2), *TRAIN, *flags)
    job.expect(1, worker0=2)
    assert "The first host has failed" in job.log("worker1")


def test_hosts_with_different_data_are_all_refused_before_anything_is_written(job, flags, tmp_path):
    with np.load(tmp_path / "a.npz") as data:
        np.savez(tmp_path / "stale.npz", x=data["x"], y=1 - data["y"])
    cluster = job.cluster(worker=2)
    flags = [*TRAIN, *flags, "--tpu=pjrt://cpu:1", "--model-dir=run", "--max-steps=2"]
    job.start(cluster, *flags, tasks=[("worker", 0)])
    job.start(cluster, *flags, f"--train-data={tmp_path}/stale.npz", tasks=[("worker", 1)])
    job.expect(2)
    for name in job.processes:
        assert re.search("training data differs.*stale.npz.*copy the same files", job.log(name))
        assert not list((tmp_path / name).iterdir())


@pytest.mark.parametrize("is_stale", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_the_files_of_an_own_input_fn_are_compared(job, tmp_path, is_stale):
    (tmp_path / "own.py").write_text(COUNTS + OWN_INPUT)
    for host, rows in enumerate([range(64), range(32 if is_stale else 64)]):
        (tmp_path / f"worker{host}").mkdir()
        (tmp_path / f"worker{host}/rows.txt").write_text("".join(f"{row}\n" for row in rows))
    flags = ["--use-tpu", "--tpu=pjrt://cpu:1", "--model-dir=run", "--train-batch-size=16"]
    flags += ["--model-fn=own:model_fn", "--input-fn=own:input_fn", "--max-steps=4"]
    flags += ["--eval-input-fn=own:input_fn", "--eval-steps=4", "--eval-every-steps=2"]
    job.start(job.cluster(worker=2), *TRAIN, *flags)
    if is_stale:
        job.expect(2)
        assert all("other data on host 1" in job.log(name) for name in job.processes)
    else:
        job.expect()
        assert (support.checkpoint(tmp_path / "worker0/run")["seen"] == 1).all()
        assert result_in(tmp_path / "worker0/run")["metrics"]["x"] == pytest.approx(31.5)
