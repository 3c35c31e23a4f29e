"""What `pjrt://` does otherwise on a GPU or a TPU, as far as it shows without one."""

import re

import numpy as np
import tensorflow.compat.v1 as tf
from scipy import stats

from estimator_kit.tpu.xla import lowering
from tests import support
from tests.support import stock_estimator
from tests.tpu import accelerators
from tests.tpu.test_estimator import (
    assert_trains_like_one_device,
    input_fn,
    regression,
    two_layers,
)
from tests.tpu.test_pjrt import sent_to_the_host
from tests.tpu.xla.rewrites.test_outside_compilation import in_python, outside

pytestmark = support.needs_pjrt


def graph_of(network, tmp_path):
    with accelerators.graphs_that_pjrt_compiles() as graphs:
        stock_estimator(regression(network), tmp_path, "pjrt://cpu:2").train(input_fn, steps=1)
    return graphs[0]


def test_a_tpu_draws_with_its_own_generator_but_for_stateless_ops(tmp_path):
    def network(x):
        fixed = tf.random.stateless_uniform(x.shape, tf.cast(x[0, :2], tf.int32))
        return two_layers(x + tf.random.uniform(x.shape) + fixed)

    text = accelerators.text_for_a_tpu(graph_of(network, tmp_path))
    assert re.findall(r"algorithm = +(\w+)", text).count("DEFAULT") == 1
    assert "PHILOX" in text


def test_draws_from_that_generator_differ_and_have_their_distribution(tmp_path, monkeypatch):
    def normal(_):
        return tf.random.normal([500])

    by_philox = sent_to_the_host(normal, tmp_path / "philox", steps=2)
    lower = lowering.lower
    monkeypatch.setattr(lowering, "lower", lambda step, _: lower(step, "tpu"))
    found = sent_to_the_host(normal, tmp_path / "own", steps=2)
    assert not np.allclose(found, by_philox)
    assert np.abs(np.corrcoef(found.reshape(8, 500)) - np.eye(8)).max() < 0.2
    assert stats.kstest(found.ravel(), stats.norm.cdf).pvalue > 1e-3


def test_jaxs_setting_gives_tensorflows_products_full_precision(tmp_path):
    import jax

    def network(x):
        images = tf.layers.conv2d(tf.reshape(x, [-1, 5, 1, 1]), 2, 1)
        return two_layers(tf.reshape(images, [-1, 10]))

    def are_precise():
        lines = accelerators.text_for_a_tpu(graph).splitlines()
        return ["HIGHEST" in x for x in lines if re.search(r"stablehlo\.(dot|convolution)", x)]

    graph = graph_of(network, tmp_path)
    assert len(are_precise()) > 5
    assert not any(are_precise())
    with jax.default_matmul_precision("highest"):
        assert all(are_precise())


def test_a_size_from_the_data_goes_with_a_call_to_the_host(tmp_path):
    def network(x):
        # A cancelling pair, as one device would see other rows than a replica does.
        difference = tf.reduce_sum(tf.boolean_mask(x, x > 0)) - tf.reduce_sum(tf.nn.relu(x))
        return two_layers(outside(in_python, x) + difference)

    assert_trains_like_one_device(regression(network), tmp_path, "pjrt://cpu:2", steps=3)


ON_DESCRIBED_GPUS = """
import jax, numpy as np
from estimator_kit.tpu.xla import loop, worker
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.gpu_types import GpuType

def spread():
    step = Computation(b"", 16, [], [], [], [], [], [], False, [])
    program = loop.DeviceLoop(step, worker._gpu_devices(GpuType.parse("h100-16")))
    replica = jax.ShapeDtypeStruct((), np.int32, sharding=program.alike)
    weights = [jax.ShapeDtypeStruct((1 << 28,), np.float32, sharding=program.alike)] * 4
    return program._spread.lower(replica, weights).compile()

memory = spread().memory_analysis()
held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
print((held + memory.temp_size_in_bytes) / 2**32)

from jax._src import compiler
real = compiler.compile_or_get_cached
def shown(backend, module, devices, options, *rest):
    print(dict(options.env_option_overrides).get("xla_gpu_shard_autotuning", True))
    return real(backend, module, devices, options, *rest)
compiler.compile_or_get_cached = shown
jax.config.update("jax_compilation_cache_dir", "cache")
spread()
"""


@support.needs_gpu_compiler
def test_a_gpu_pod_spreads_weights_in_place_and_with_a_cache_tunes_alone(tmp_path):
    done = support.python("-c", ON_DESCRIBED_GPUS, cwd=tmp_path, PYTHONPATH=support.ROOT)
    assert done.returncode == 0, done.stderr[-2000:]
    times_the_weights, shares_autotuning = done.stdout.split()
    assert 1 <= float(times_the_weights) < 1.3
    assert shares_autotuning == "False"
