"""What the processes of `selftest` run under `run`, with one argument of JSON.

With a `program`, it makes the calls that `compare` measures. With `timed`, it writes the devices
and each program's times to the file `findings`.
"""

import faulthandler
import functools
import json
import math
import pathlib
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.tpu import addresses
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.selftesting import networks
from estimator_kit.topology import address_syntax
from estimator_kit.tpu.pjrt.backend import PjrtDevices

_ROWS_PER_CORE = 16
_EXAMPLES = 1024
_STEPS_PER_LOOP, _TIMED_LOOPS = 50, 4
_v1 = tf.compat.v1
_tpu = _v1.estimator.tpu
_Modes = tf.estimator.ModeKeys


def main(settings: dict[str, Any]) -> None:
    """Does what the settings ask for. A hang ends the process, with each thread's stack."""
    address = address_syntax.override_address()  # The CPU's side has none.
    if "timed" in settings:
        assert address
        _time_all(
            address, settings["timed"], settings["timeout"], pathlib.Path(settings["findings"])
        )
        return
    if backend := addresses.backend_for(address):
        _join(backend)
        faulthandler.dump_traceback_later(settings["timeout"], exit=True)
    _make_the_calls(settings["program"], settings["cores"], settings["hosts"], address)


def _join(backend: addresses.Backend) -> None:
    """Joins the other hosts, if there are any. They need share no folder."""
    if pod := backend.pod:
        pod.shares_files = False


def _make_the_calls(program: str, cores: int, hosts: int, address: str | None) -> None:
    """Trains, evaluates, resumes from the checkpoint, predicts and exports."""
    folder = tempfile.mkdtemp()
    estimator = _estimator(program, cores, address, folder, save_checkpoints_steps=1000)
    estimator.train(_batches, max_steps=2)
    estimator.evaluate(_batches, steps=2)
    estimator.train(_batches, max_steps=4)
    if hosts == 1:  # TPUEstimator does not predict on a pod in this input mode.
        list(estimator.predict(lambda params: _batches(params).take(1)))
    estimator.export_saved_model(f"{folder}/export", _requests)


def _time_all(address: str, programs: Sequence[str], timeout: float, path: pathlib.Path) -> None:
    """Writes the findings after each program, so that a crash loses none."""
    backend = addresses.backend_for(address)
    assert backend
    try:
        _join(backend)
        faulthandler.dump_traceback_later(timeout, exit=True)
        cores = backend.hosts * backend.cores_per_host
    except UsageError as error:
        path.write_text(json.dumps({"refusal": str(error)}))
        return
    findings: dict[str, Any] = {"cores": cores, "hosts": backend.hosts, "times": {}}
    findings["devices"] = backend.describe() if isinstance(backend, PjrtDevices) else "virtual"
    for program in programs:
        path.write_text(json.dumps(findings))
        faulthandler.dump_traceback_later(timeout, exit=True)
        try:
            findings["times"][program] = _time(program, cores, address, f"{path.parent}/{program}")
        except (UsageError, tf.errors.OpError) as error:
            findings["times"][program] = {"error": f"{type(error).__name__}: {gist(str(error))}"}
    path.write_text(json.dumps(findings))


def _time(program: str, cores: int, address: str, folder: str) -> dict[str, Any]:
    """Trains as a real job does: in long loops, with the device's own precision and draws."""
    clock, began = _Clock(), time.perf_counter()
    estimator = _estimator(program, cores, address, folder, save_checkpoints_secs=None)
    estimator.train(_own_batches, steps=_STEPS_PER_LOOP * (1 + _TIMED_LOOPS), hooks=[clock])
    return {
        "start_seconds": clock.ends[0] - began,
        "step_seconds": statistics.median(np.diff(clock.ends)) / _STEPS_PER_LOOP,
        "loss": clock.loss if math.isfinite(clock.loss) else str(clock.loss),
        "has_learned": clock.loss < math.log(networks.CLASSES) / 2,
    }


class _Clock(tf.compat.v1.train.SessionRunHook):
    """Notes when each loop ends, and the last one's loss."""

    def __init__(self) -> None:
        self.ends: list[float] = []
        self.loss = math.nan

    def before_run(self, run_context: Any) -> Any:
        _, loss = run_context.original_args.fetches
        return _v1.train.SessionRunArgs(loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self.ends.append(time.perf_counter())
        self.loss = float(run_values.results)


def _estimator(program: str, cores: int, address: str | None, folder: str, **saving: Any) -> Any:
    config = _tpu.RunConfig(
        master=address,
        model_dir=folder,
        tf_random_seed=1,
        tpu_config=_tpu.TPUConfig(
            iterations_per_loop=_STEPS_PER_LOOP,
            per_host_input_for_training=_tpu.InputPipelineConfig.PER_HOST_V2,
        ),
        **saving,
    )
    size = _ROWS_PER_CORE * cores
    return _tpu.TPUEstimator(
        functools.partial(_model_fn, getattr(networks, program)),
        config=config,
        train_batch_size=size,
        eval_batch_size=size,
        predict_batch_size=size,
        export_to_tpu=False,
    )


def _model_fn(network: Any, features: Any, labels: Any, mode: str, params: Any) -> Any:
    # Without a seed of its own, an initializer's would depend on the number of ops before it.
    with _v1.variable_scope("network", initializer=_v1.glorot_uniform_initializer(seed=1)):
        logits = network(features["x"], mode == _Modes.TRAIN)
    if mode == _Modes.PREDICT:
        return _tpu.TPUEstimatorSpec(mode, {"logits": logits})
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    loss = tf.reduce_mean(losses)
    if mode == _Modes.EVAL:
        metrics = (lambda rows: {"mean_loss": _v1.metrics.mean(rows)}), [losses]
        return _tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=metrics)
    optimizer = _v1.tpu.CrossShardOptimizer(_v1.train.MomentumOptimizer(0.1, 0.9))
    step = optimizer.minimize(loss, _v1.train.get_global_step())
    train_op = tf.group(step, _v1.get_collection(_v1.GraphKeys.UPDATE_OPS))
    return _tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)


def _batches(params: Any, seed: int = 0) -> tf.data.Dataset:
    """Returns noisy sequences, whose class is the channel that lies higher than the others."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(networks.CLASSES, size=_EXAMPLES, dtype=np.int32)
    x = generator.standard_normal((_EXAMPLES, networks.LENGTH, networks.CHANNELS), np.float32)
    x[np.arange(_EXAMPLES), :, labels] += 2
    rows = tf.data.Dataset.from_tensor_slices(({"x": x}, labels))
    return rows.repeat().batch(params["batch_size"], drop_remainder=True)


def _own_batches(params: Any) -> tf.data.Dataset:
    """Returns batches of this host's own, from memory, so that a step does not wait for them."""
    return _batches(params, params["context"].current_host).take(64).cache().repeat()


def _requests() -> Any:
    x = {"x": _v1.placeholder(tf.float32, [None, networks.LENGTH, networks.CHANNELS])}
    return tf.estimator.export.ServingInputReceiver(x, x)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
