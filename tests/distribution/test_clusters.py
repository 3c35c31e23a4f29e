"""Clusters of real processes on loopback. A task's relative paths are its own."""

import json
import re
import signal

import numpy as np
import pytest

from estimator_kit import train
from tests import support
from tests.distribution import cases
from tests.distribution.support import TRAIN, Job, assert_same_runs, needs_ss

pytestmark = pytest.mark.large

EVALUATOR = [("evaluator", 0)]

PARTS = """
import os, time
import tensorflow.compat.v1 as tf

def noted(features):
    def note(x):
        with open("seen", "a") as file:
            print(int(x), file=file)
        return x
    x = features if tf.is_tensor(features) else features["inputs"]
    with tf.control_dependencies([tf.py_func(note, [x[0]], tf.float32)]):
        return tf.identity(x)

class Slow(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        time.sleep(0.02)

class StopsAt5(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        if run_context.session.run(tf.train.get_global_step()) == 5:
            run_context.request_stop()

class Fails(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        raise KeyError("a bug")

class Hangs(tf.train.SessionRunHook):
    def after_run(self, run_context, run_values):
        time.sleep(600)

class AbortsStep4(tf.train.SessionRunHook):
    steps = 0

    def before_run(self, run_context):
        self.steps += 1
        if self.steps == 4:
            raise tf.errors.InternalError(None, None, "Collective ops is aborted")

def dawdle(step, metrics):
    time.sleep(4)

def rows(params):
    return tf.data.Dataset.from_tensors((tf.ones([4, 4]), tf.zeros([4], tf.int32))).repeat(
        int(os.environ["BATCHES"])
    )
"""

CPUS_FOR_GPUS = """
import runpy
import estimator_kit
estimator_kit.install()
from tensorflow.python.distribute.collective_all_reduce_strategy import CollectiveAllReduceExtended
from estimator_kit.distribution.layout import Layout

CollectiveAllReduceExtended._initialize_local_devices = lambda self, resolver, worker: (
    (f"{worker}/device:CPU:0", f"{worker}/device:CPU:1"), "CPU"
)
chosen = Layout.from_options
Layout.from_options = lambda options: Layout(
    "multi_worker", chosen(options).cluster, ("/CPU:0", "/CPU:1")
)
runpy.run_module("tests.distribution.cases", run_name="__main__")
"""

PLAIN_SERVER = """
import json, os
import tensorflow as tf
tf.distribute.Server(json.loads(os.environ["TF_CONFIG"])["cluster"], "ps", 0).join()
"""


@pytest.fixture
def job(tmp_path):
    np.savez(tmp_path / "a.npz", x=cases.X, y=cases.Y)
    (tmp_path / "parts.py").write_text(PARTS)
    with Job(tmp_path) as job:
        yield job


@pytest.fixture
def flags(tmp_path):
    data = [f"--{split}-data={tmp_path}/a.npz" for split in ("train", "eval")]
    return [*data, "--model=mlp", "--train-batch-size=8", "--optimizer=momentum", "--model-dir=run"]


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.exhaustive
@pytest.mark.parametrize("half", [0, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_two_workers_give_one_devices_weights_and_only_the_chief_writes(job, tmp_path, half):
    clusters = {name: job.cluster(chief=1, worker=1) for name in list(cases.CASES)[half::2]}
    first = next(iter(clusters.values()))
    job.start(first, "-m", "tests.distribution.cases", ".", CLUSTERS=json.dumps(clusters))
    for name in clusters:
        cases.train(name, tmp_path / name)
    job.expect()
    assert job.log("worker0").count("Took 7 steps") == len(clusters)
    assert not list((tmp_path / "worker0").iterdir())
    for name in clusters:
        assert_same_runs(tmp_path / name, tmp_path / "chief0" / name)


@pytest.mark.exhaustive
def test_two_workers_with_two_devices_each_give_one_devices_weights(job, tmp_path):
    names = ["all_wrappers", "batch_norm_and_regularizers", "legacy_total_of_sums", "plateau"]
    clusters = {name: job.cluster(worker=2) for name in names}
    job.start(clusters["plateau"], "-c", CPUS_FOR_GPUS, ".", CLUSTERS=json.dumps(clusters))
    for name in names:
        cases.train(name, tmp_path / name)
    job.expect()
    assert "on 2 workers (multi_worker, 4 replicas)" in job.log("worker0")
    for name in names:
        assert_same_runs(tmp_path / name, tmp_path / "worker0" / name)


@pytest.mark.exhaustive
def test_unseeded_workers_share_out_an_epoch_and_an_evaluator_follows(job, flags, tmp_path):
    np.savez(tmp_path / "b.npz", x=np.arange(400.0)[:, None], y=np.arange(400) % 2)
    flags += [f"--train-data={tmp_path}/b.npz", f"--eval-data={tmp_path}/b.npz"]
    flags += ["--preprocess=parts:noted", f"--model-dir={tmp_path}/run", "--hooks=parts:Slow"]
    flags += ["--max-steps=40", "--save-checkpoints-steps=10", "--best-metric=loss"]
    cluster = job.cluster(master=1, worker=1)
    job.start(cluster, *TRAIN, *flags, "--mode=train", tasks=EVALUATOR)
    job.start(cluster, *TRAIN, *flags, "--mode=train")
    job.expect()
    # Each reads a little ahead.
    seen = [np.loadtxt(tmp_path / name / "seen")[:160] for name in ("master0", "worker0")]
    assert len(np.unique(seen)) > 300
    assert re.findall(r"Evaluated step (\d+)", job.log("evaluator0")) == ["10", "20", "30", "40"]
    assert "Exported" not in job.log("evaluator0") + job.log("worker0")
    result = result_in(tmp_path / "run")
    assert (result["global_step"], result["metrics"]["examples"]) == (40, 400)
    assert result["best"]


@pytest.mark.exhaustive
def test_parameter_servers_train_and_every_task_exits(job, flags, tmp_path):
    # The order of the updates is chance, so the classes lie far apart and the rate is low.
    np.savez(tmp_path / "a.npz", x=cases.X + 10 * np.eye(4, dtype="f")[cases.Y], y=cases.Y)
    flags += [f"--model-dir={tmp_path}/run", "--max-steps=200", "--hooks=parts:Slow", "--seed=1"]
    flags += ["--learning-rate=0.002", "--optimizer=nadam", "--moving-average-decay=0.5"]
    job.start(job.cluster(chief=1, worker=1, ps=2, evaluator=1), *TRAIN, *flags)
    job.expect()
    assert "on 2 workers (parameter_server)" in job.log("chief0")
    assert 0 < int(re.search(r"Took (\d+) steps", job.log("worker0"))[1]) < 200
    assert "Evaluated" not in job.log("chief0")
    result = result_in(tmp_path / "run")
    assert (
        200 <= result["global_step"] == support.checkpoint(tmp_path / "run")["global_step"] <= 201
    )
    assert result["metrics"]["accuracy"] > 0.9
    assert result["export_dir"]


@pytest.mark.exhaustive
def test_an_evaluator_stops_a_lone_chief_early_and_a_second_start_ends_too(job, flags, tmp_path):
    flags += [f"--model-dir={tmp_path}/run", "--max-steps=100000", "--hooks=parts:Slow"]
    flags += [
        "--eval-every-steps=10",
        "--save-checkpoints-steps=5",
        "--keep-checkpoints=0",
        "--early-stopping-patience=1",
        "--early-stopping-min-delta=9",
    ]
    for said in ("Stopping early", "No steps to run"):
        job.start(job.cluster(chief=1, evaluator=1), *TRAIN, *flags)
        job.expect()
        assert said in job.log("chief0")
        assert result_in(tmp_path / "run")["global_step"] < 1000
        if said == "Stopping early":
            assert re.findall(r"Evaluated step (\d+)", job.log("evaluator0")) == ["10", "20"]


@pytest.mark.exhaustive
def test_the_chief_evaluates_if_the_evaluator_cannot_see_its_folder(job, flags, tmp_path):
    flags += ["--max-steps=300", "--eval-every-steps=100", "--hooks=parts:Slow"]
    job.start(job.cluster(chief=1, evaluator=1), *TRAIN, *flags)
    job.expect(evaluator0=2)
    assert "needs a --model-dir that both can see" in job.log("evaluator0")
    assert re.findall(r"Evaluated step (\d+)", job.log("chief0"))[-2:] == ["200", "300"]


@pytest.mark.exhaustive
def test_workers_of_parameter_servers_keep_to_the_chiefs_timetable_and_rate(job, flags, tmp_path):
    flags += ["--eval-every-steps=2", "--plateau-patience=1", "--learning-rate=9", "--seed=1"]
    assert train.main([*flags, f"--model-dir={tmp_path}/chief0/run", "--max-steps=8"]) == 0
    flags += ["--max-steps=300", "--eval-every-steps=150", "--log-every-steps=5"]
    flags += ["--save-at-steps=51,62,73", "--keep-checkpoints=1", "--learning-rate=0.001"]
    flags += ["--hooks=parts:Slow", "--after-evaluation=parts:dawdle"]
    job.start(job.cluster(chief=1, worker=1, ps=1), *TRAIN, *flags)
    job.expect()
    rates = [
        x for step, x in support.scalars(tmp_path / "chief0/run", "learning_rate") if 8 < step < 150
    ]
    assert max(rates) == min(rates) < 0.0009
    assert len(list(tmp_path.glob("chief0/run/*.keep"))) == 3
    # Without a pause, the worker would finish during the first evaluation.
    steps = list(map(int, re.findall(r"^step (\d+)/", job.log("chief0"), re.MULTILINE)))
    assert [step for step in steps if 230 < step < 290]


def test_with_a_plain_parameter_server_as_sagemakers_it_gives_one_devices_weights(
    job, flags, tmp_path
):
    flags += ["--seed=1", "--max-steps=20", "--log-every-steps=5"]
    cluster = job.cluster(master=1, ps=1)
    job.start(cluster, "-c", PLAIN_SERVER, tasks=[("ps", 0)])
    job.start(cluster, *TRAIN, *flags, tasks=[("master", 0)])
    assert train.main([*flags, f"--model-dir={tmp_path}/one"]) == 0
    job.wait_until(lambda: job.processes["master0"].poll() is not None)
    job.processes["ps0"].kill()
    job.expect(ps0=-signal.SIGKILL)
    assert_same_runs(tmp_path / "one", tmp_path / "master0/run")
    assert not list((tmp_path / "ps0").iterdir())


def test_after_a_kill_and_a_sigterm_the_job_resumes_to_one_devices_weights(job, flags, tmp_path):
    flags += ["--seed=1", "--max-steps=300", "--save-checkpoints-steps=20", "--log-every-steps=5"]
    cluster = job.cluster(worker=2)

    def interrupted(step, name, number):
        job.start(cluster, *TRAIN, *flags, "--hooks=parts:Slow")
        job.wait_until(lambda: re.search(rf"^step {step}/", job.log("worker0"), re.MULTILINE))
        job.processes[name].send_signal(number)
        job.expect(42, **{name: -number})
        return support.checkpoint(tmp_path / "worker0/run")["global_step"]

    assert interrupted(25, "worker1", signal.SIGKILL) % 20 == 0
    assert "worker 1 is gone" in job.log("worker0")
    assert interrupted(125, "worker1", signal.SIGTERM) >= 125
    assert "worker 1 was interrupted" in job.log("worker0")
    assert interrupted(225, "worker0", signal.SIGKILL) >= 220
    assert "worker 0 is gone" in job.log("worker1")
    job.start(cluster, *TRAIN, *flags)
    assert train.main([*flags, f"--model-dir={tmp_path}/one"]) == 0
    job.expect()
    assert "Resuming from step" in job.log("worker0")
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "worker0/run")


def test_a_lost_parameter_server_ends_the_job(job, flags):
    job.start(job.cluster(chief=1, worker=1, ps=1), *TRAIN, *flags, "--max-steps=1000000")
    job.wait_until(lambda: "/1000000: loss" in job.log("chief0"))
    job.processes["ps0"].kill()
    job.expect(42, ps0=-signal.SIGKILL)
    assert "ps 0 is gone" in job.log("chief0")


@pytest.mark.exhaustive
@pytest.mark.parametrize(("hook", "code"), [("StopsAt5", 0), ("Fails", 1)])
def test_a_hook_of_one_worker_stops_or_fails_all(job, flags, tmp_path, hook, code):
    cluster = job.cluster(chief=1, worker=1)
    job.start(cluster, *TRAIN, *flags, tasks=[("chief", 0)])
    job.start(cluster, *TRAIN, *flags, f"--hooks=parts:{hook}", tasks=[("worker", 0)])
    job.expect(code)
    if code:
        assert "worker 0 has failed" in job.log("chief0")
    else:
        assert result_in(tmp_path / "chief0/run")["global_step"] == 5


@pytest.mark.exhaustive
def test_a_chief_that_is_stuck_still_tells_the_others_of_a_failure(job, flags):
    """If it just vanished, they would exit with 42 and invite a restart."""
    cluster = job.cluster(chief=1, worker=2)
    flags += ["--train-batch-size=6"]
    job.start(cluster, *TRAIN, *flags, "--hooks=parts:Hangs", tasks=[("chief", 0)])
    job.start(cluster, *TRAIN, *flags, "--hooks=parts:Fails", tasks=[("worker", 0)])
    job.start(cluster, *TRAIN, *flags, tasks=[("worker", 1)])
    job.expect(1)
    assert "the chief has failed" in job.log("worker1")


@pytest.mark.parametrize(
    ("batches", "aborts"),
    [
        pytest.param("6", False, marks=pytest.mark.exhaustive),
        ("7", False),
        pytest.param("7", True, marks=pytest.mark.exhaustive),
    ],
)
def test_an_input_that_ends_ends_the_job(job, tmp_path, batches, aborts):
    """Of 7 batches the chief has one more. Its last step mostly hangs, and is at times aborted."""
    flags = ["--input-fn=parts:rows", "--model-fn=tests.distribution.cases:legacy_model_fn"]
    cluster = job.cluster(worker=2)
    chiefs_hooks = ["--hooks=parts:AbortsStep4"] if aborts else []
    for index, hooks in enumerate((chiefs_hooks, [])):
        arguments = [*TRAIN, *flags, *hooks, "--model-dir=run"]
        job.start(cluster, *arguments, tasks=[("worker", index)], BATCHES=batches)
    if batches == "6":
        job.expect()
        assert result_in(tmp_path / "worker0/run")["global_step"] == 3
    else:
        job.expect(1, worker0=2)
        assert "input of worker 1 ended before the chief's" in job.log("worker0")


def test_a_worker_with_other_data_ends_the_job_before_any_step(job, flags, tmp_path):
    np.savez(tmp_path / "stale.npz", x=-cases.X, y=cases.Y)
    cluster = job.cluster(worker=2)
    job.start(cluster, *TRAIN, *flags, tasks=[("worker", 0)])
    job.start(cluster, *TRAIN, *flags, f"--train-data={tmp_path}/stale.npz", tasks=[("worker", 1)])
    job.expect(1, worker1=2)
    assert "The training data differs" in job.log("worker1")
    assert not list(tmp_path.glob("worker0/run/*.index"))


@pytest.mark.exhaustive
def test_an_evaluator_with_other_data_leaves_the_scores_to_the_chief(job, flags, tmp_path):
    np.savez(tmp_path / "stale.npz", x=cases.X[:8], y=cases.Y[:8])
    flags += [f"--model-dir={tmp_path}/run", "--max-steps=20"]
    cluster = job.cluster(chief=1, evaluator=1)
    job.start(cluster, *TRAIN, *flags, tasks=[("chief", 0)])
    job.start(cluster, *TRAIN, *flags, f"--eval-data={tmp_path}/stale.npz", tasks=EVALUATOR)
    job.expect(evaluator0=2)
    assert result_in(tmp_path / "run")["metrics"]["examples"] == len(cases.X)


@needs_ss
@pytest.mark.parametrize("others", ["worker", pytest.param("ps", marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("stall_timeout", [10, pytest.param(0, marks=pytest.mark.exhaustive)])
def test_a_cluster_listens_on_loopback_and_outlives_no_frozen_chief(
    job, flags, others, stall_timeout
):
    cluster, flags = job.cluster(chief=1, **{others: 1}), [*TRAIN, *flags, "--max-steps=1000000"]
    job.start(cluster, *flags, tasks=[("chief", 0)])
    job.start(cluster, *flags, f"--stall-timeout={stall_timeout}", tasks=[(others, 0)])
    job.wait_until(lambda: "/1000000: loss" in job.log("chief0"))
    job.assert_on_loopback()
    job.processes["chief0"].send_signal(signal.SIGSTOP)
    if stall_timeout:
        assert job.exit_code(f"{others}0") == 42, job.log(f"{others}0")
        assert "the chief has not answered" in job.log(f"{others}0")
    else:
        job.processes[f"{others}0"].terminate()
        assert job.exit_code(f"{others}0") in (-signal.SIGTERM, 42)
