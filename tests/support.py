"""Helpers shared by the tests. They use stock Estimator and NumPy, and none of our builders."""

import gzip
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.tpu.xla import requirements

tpu = tf.estimator.tpu
Modes = tf.estimator.ModeKeys
ROOT = os.path.dirname(os.path.dirname(__file__))
DEVICES = ["cpu", "virtual://4"]

_NO_PJRT = requirements.missing()
HAS_PJRT = not _NO_PJRT
needs_pjrt = pytest.mark.skipif(not HAS_PJRT, reason=str(_NO_PJRT))
NO_GPU_COMPILER = requirements.missing("gpu")
needs_gpu_compiler = pytest.mark.skipif(bool(NO_GPU_COMPILER), reason=str(NO_GPU_COMPILER))


def stock_estimator(model_fn, model_dir, device, batch_size=16, run_config=None, **tpu_config):
    config = tpu.RunConfig(
        master=None if device == "cpu" else device,
        model_dir=str(model_dir),
        tf_random_seed=1,
        checkpoint_save_graph_def=False,
        tpu_config=tpu.TPUConfig(**{"iterations_per_loop": 7, **tpu_config}),
        **run_config or {},
    )
    return tpu.TPUEstimator(
        model_fn,
        config=config,
        use_tpu=device != "cpu",
        train_batch_size=batch_size,
        eval_batch_size=batch_size,
        predict_batch_size=batch_size,
        export_to_tpu=False,
    )


def checkpoint(model_dir):
    reader = tf.train.load_checkpoint(str(model_dir))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same_checkpoints(first_dir, second_dir, tolerance=1e-5):
    first, second = checkpoint(first_dir), checkpoint(second_dir)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_allclose(first[name], second[name], rtol=0, atol=tolerance, err_msg=name)


def snapshot(folder):
    """Returns each entry's mode, time and content or target."""
    found = {}
    for path in folder.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[path] = path.lstat().st_mode, path.lstat().st_mtime_ns, content
    return found


def scalars(model_dir, tag):
    return [
        (event.step, value.simple_value)
        for path in sorted(model_dir.glob("events.out.*"))
        for event in tf.train.summary_iterator(str(path))
        for value in event.summary.value
        if value.tag == tag
    ]


def idx_bytes(array):
    codes = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
    header = bytes([0, 0, codes[array.dtype.name], array.ndim])
    big_endian = array.astype(array.dtype.newbyteorder(">"))
    return header + np.array(array.shape, ">u4").tobytes() + big_endian.tobytes()


def write_idx_pair(folder, prefix, images, labels):
    path = folder / f"{prefix}-images-idx3-ubyte.gz"
    path.write_bytes(gzip.compress(idx_bytes(np.uint8(images))))
    labels_path = folder / f"{prefix}-labels-idx1-ubyte.gz"
    labels_path.write_bytes(gzip.compress(idx_bytes(np.uint8(labels))))
    return str(path)


def reserve_address(stack):
    """Stays bound without listening, so that only a server that asks for this port gets it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


def fresh_environment():
    """Leaves out the settings that this process's TensorFlow made."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TF_")}


def python(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=fresh_environment() | environment,
        capture_output=True,
        text=True,
        check=False,
    )


def run_legacy(*arguments, cwd=None, start=python):
    done = start("-m", "estimator_kit.run", *arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr[-4000:]
    return done
