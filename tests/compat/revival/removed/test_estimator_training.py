"""Strategies and clusters, in real processes on loopback, against gradient descent in NumPy."""

import contextlib
import json
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.compat.revival.removed import distributed_task
from tests.compat.revival.removed.distributed_task import BATCH, RATE, STEPS, X, Y
from tests.support import checkpoint, fresh_environment, reserve_address, scalars

ORIGINAL_GLUE = tf.__version__.startswith("2.15.")
only_our_glue = pytest.mark.skipif(ORIGINAL_GLUE, reason="TensorFlow 2.15 has its own glue")


def one_device():
    """The kernel, the bias and the final error after plain SGD on the global batches."""
    kernel, bias = np.zeros((3, 1)), np.zeros(1)
    for x, y in zip(np.split(X, STEPS), np.split(Y, STEPS), strict=True):
        slope = 2 * (x @ kernel + bias - y) / BATCH
        kernel, bias = kernel - RATE * x.T @ slope, bias - RATE * slope.sum(axis=0)
    return kernel, bias, np.mean((X @ kernel + bias - Y) ** 2)


KERNEL, BIAS, ERROR = one_device()


def assert_trained(model_dir, kernel="dense/kernel", bias="dense/bias"):
    assert tf.train.latest_checkpoint(str(model_dir)).endswith(f"-{STEPS}")
    saved = checkpoint(model_dir)
    np.testing.assert_allclose(saved[kernel], KERNEL, rtol=0, atol=1e-5)
    np.testing.assert_allclose(saved[bias], BIAS, rtol=0, atol=1e-5)


def assert_evaluated(model_dir, metric="error"):
    assert scalars(model_dir / "eval", metric)[-1] == (STEPS, pytest.approx(ERROR, abs=1e-5))


def start(stack, scenario, folder, log, tf_config):
    process = subprocess.Popen(
        [sys.executable, distributed_task.__file__, scenario, folder],
        env=fresh_environment() | {"TF_CONFIG": json.dumps(tf_config)},
        stdout=stack.enter_context(log.with_suffix(".out").open("w")),
        stderr=stack.enter_context(log.open("w")),
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def run(scenario, folder, **jobs):
    """Runs a process for each task, or a lone one, and returns the findings of those that end."""
    with contextlib.ExitStack() as stack:
        cluster = {job: [reserve_address(stack) for _ in range(n)] for job, n in jobs.items()}
        if scenario == "parameter_servers":
            # Without a strategy, every listed task must be a server.
            del cluster["evaluator"]
        tf_configs = {
            f"{job}{index}": {"cluster": cluster, "task": {"type": job, "index": index}}
            for job, count in jobs.items()
            for index in range(count)
        }
        processes = {
            name: start(stack, scenario, folder, folder / f"{name}.log", tf_config)
            for name, tf_config in (tf_configs or {"local": {}}).items()
        }
        mortal = [name for name in processes if not name.startswith("ps")]
        # Ahead of pytest's own timeout, which would leave the processes running.
        deadline = time.monotonic() + 240
        while True:
            codes = {name: process.poll() for name, process in processes.items()}
            if all(codes[name] == 0 for name in mortal):
                break
            if any(codes.values()) or time.monotonic() > deadline:
                logs = (f"{log.name}:\n{log.read_text()[-3000:]}" for log in folder.glob("*.log"))
                pytest.fail("\n".join([f"Exit codes: {codes}", *logs]))
            time.sleep(0.1)
    return {name: last_json_line(folder / f"{name}.out") for name in mortal}


def last_json_line(path):
    return json.loads(path.read_text().splitlines()[-1])


def test_two_mirrored_devices_match_one(tmp_path):
    found = run("mirrored", tmp_path)["local"]
    assert found["train_replicas"] == found["eval_replicas"] == 2
    assert found["error"] == pytest.approx(ERROR, abs=1e-5)
    for name in ("train", "train_and_evaluate"):
        assert_trained(tmp_path / name)
        assert_evaluated(tmp_path / name)
    linear = "linear/linear_model"
    assert_trained(tmp_path / "canned", f"{linear}/x/weights", f"{linear}/bias_weights")
    assert_evaluated(tmp_path / "canned", "average_loss")
    layer = "layer_with_weights-0/{}/.ATTRIBUTES/VARIABLE_VALUE"
    assert_trained(tmp_path / "keras", layer.format("kernel"), layer.format("bias"))
    # Estimator averages the replicas' shares of a Keras loss, on TensorFlow 2.15 too.
    assert scalars(tmp_path / "keras/eval", "loss") == [(STEPS, pytest.approx(ERROR / 2, abs=1e-5))]


@pytest.mark.large
def test_two_workers_match_one_device(tmp_path):
    found = run("collective", tmp_path, worker=2, evaluator=1)
    assert found["worker0"]["train_place"] == ["worker", True, 2, 0]
    assert found["worker1"]["train_place"] == ["worker", False, 2, 0]
    assert found["worker1"]["train_replicas"] == 2
    assert_trained(tmp_path)
    assert_evaluated(tmp_path)


@only_our_glue
@pytest.mark.large
@pytest.mark.exhaustive
def test_two_workers_can_call_train_and_evaluate_themselves(tmp_path):
    found = run("collective_train", tmp_path, chief=1, worker=1)
    assert_trained(tmp_path)
    for task in found.values():
        assert task["error"] == pytest.approx(ERROR, abs=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "scenario",
    ["parameter_server_strategy", pytest.param("parameter_servers", marks=pytest.mark.exhaustive)],
)
@pytest.mark.large
def test_parameter_server_cluster_matches_one_device(tmp_path, scenario):
    found = run(scenario, tmp_path, chief=1, worker=1, ps=1, evaluator=1)
    assert found["chief0"]["train_place"] == ["chief", True, 2, 1]
    assert found["worker0"]["train_place"] == ["worker", False, 2, 1]
    assert found["chief0"]["weights_on_ps"]
    assert found["worker0"]["weights_on_ps"]
    assert not found["evaluator0"]["weights_on_ps"]
    assert found["evaluator0"]["eval_replicas"] == (2 if scenario.endswith("strategy") else 1)
    if not ORIGINAL_GLUE:
        assert found["chief0"]["last_save"] == STEPS
    assert "last_save" not in found["worker0"]
    assert_trained(tmp_path)
    assert_evaluated(tmp_path)


@pytest.mark.exhaustive
def test_a_standalone_client_trains_on_running_servers(tmp_path):
    found = run("standalone_client", tmp_path)["local"]
    assert found["train_place"] == ["chief", True, 1, 1]
    assert found["weights_on_ps"]
    assert_trained(tmp_path)


# Nothing below starts a server or connects to one.
CLUSTER = {"chief": ["127.0.0.1:1"], "ps": ["127.0.0.1:2"]}


@pytest.fixture
def strategy():
    return tf.distribute.OneDeviceStrategy("/cpu:0")


def set_task(monkeypatch, cluster=CLUSTER, **task):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))


def distribute_config(**fields):
    unset = dict.fromkeys(["train_distribute", "eval_distribute", "remote_cluster"])
    return SimpleNamespace(**unset | fields)


def make_estimator(folder, **strategies):
    config = tf.estimator.RunConfig(str(folder), **strategies)
    return tf.estimator.Estimator(distributed_task.model_fn, config=config)


def test_experimental_distribute_supplies_strategies(strategy):
    both = distribute_config(train_distribute=strategy, eval_distribute=strategy)
    config = tf.estimator.RunConfig(experimental_distribute=both)
    assert config.train_distribute is config.eval_distribute is strategy
    with pytest.raises(ValueError, match=r"experimental_distribute\.train_distribute"):
        tf.estimator.RunConfig(train_distribute=strategy, experimental_distribute=both)


@pytest.mark.parametrize(
    ("job", "option"), [("master", "train_distribute"), ("chief", "eval_distribute")]
)
def test_clusters_that_the_coordinator_cannot_run_are_left_to_estimator(
    monkeypatch, strategy, job, option
):
    set_task(monkeypatch, {job: CLUSTER["chief"], "ps": CLUSTER["ps"]}, type=job, index=0)
    config = tf.estimator.RunConfig(**{option: strategy})
    assert (config.task_type, config.num_ps_replicas) == (job, 1)
    assert config.master == "grpc://127.0.0.1:1"
    assert config.session_config.device_filters == ["/job:ps", f"/job:{job}"]


def test_a_cluster_cannot_be_named_twice(monkeypatch, strategy):
    set_task(monkeypatch, type="chief", index=0)
    remote = distribute_config(train_distribute=strategy, remote_cluster=CLUSTER)
    with pytest.raises(ValueError, match="remote_cluster"):
        tf.estimator.RunConfig(experimental_distribute=remote)


@only_our_glue
@pytest.mark.parametrize(
    ("task", "message"), [({}, "task type must be set"), ({"type": "evaluator"}, "evaluator task")]
)
def test_train_needs_a_training_task(monkeypatch, tmp_path, strategy, task, message):
    set_task(monkeypatch, **task)
    with pytest.raises(ValueError, match=message):
        make_estimator(tmp_path, train_distribute=strategy).train(distributed_task.input_fn)


@only_our_glue
def test_evaluation_across_a_cluster_is_refused(monkeypatch, tmp_path):
    set_task(monkeypatch, type="chief", index=0)
    strategy = tf.distribute.experimental.ParameterServerStrategy()
    estimator = make_estimator(tmp_path, train_distribute=strategy, eval_distribute=strategy)
    with pytest.raises(NotImplementedError, match="eval_distribute=ParameterServerStrategy"):
        estimator.evaluate(distributed_task.input_fn)
