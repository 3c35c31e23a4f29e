"""Makes each random op a function of its key, the replica and how often it has run.

XLA's own generator ignores seeds. Keys and counts live in one more variable, a row for each op.

TensorFlow lowers the ops as for a CPU, and so to Philox. On a TPU it avoids Philox for its cost, so
there they get a name scope by which `stablehlo` gives them the device's own algorithm.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.computation import DEVICES_GENERATOR
from estimator_kit.tpu.xla.rewrites import calls
from estimator_kit.tpu.xla.step import Step

STATE = "_random_state"

_REPLICA_STRIDE = 0x61C88647  # Odd and large, so that replicas' keys never meet other ops'.

Seed = tuple[int, int]
_raw = tf.raw_ops


def _shuffled(value: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    draws = tf.random.stateless_uniform(tf.shape(value)[:1], seed)
    return tf.gather(value, tf.math.top_k(draws, tf.shape(value)[0]).indices)


def _bounded_normal(*inputs: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    shape, *parameters = inputs
    # The stateful op has one set of parameters for each row of its result.
    per_row = tf.concat([[-1], tf.ones_like(shape[1:])], 0)
    reshaped = (tf.reshape(each, per_row) for each in parameters)
    return tf.random.stateless_parameterized_truncated_normal(shape, seed, *reshaped)


def _plain(op: Any) -> Callable[..., tf.Tensor]:
    return lambda shape, seed, dtype: op(shape=shape, seed=seed, dtype=dtype)


# For each op: the attributes or types of its inputs, and the stateless op that does the same.
_STATELESS: dict[str, tuple[Sequence[Any], Callable[..., tf.Tensor]]] = {
    "RandomUniform": (["T"], _plain(_raw.StatelessRandomUniform)),
    "RandomStandardNormal": (["T"], _plain(_raw.StatelessRandomNormal)),
    "TruncatedNormal": (["T"], _plain(_raw.StatelessTruncatedNormal)),
    "RandomUniformInt": (
        ["T", "Tout", "Tout"],
        lambda shape, low, high, seed, dtype: _raw.StatelessRandomUniformInt(
            shape=shape, seed=seed, minval=low, maxval=high
        ),
    ),
    "Multinomial": (
        ["T", tf.int32],
        lambda logits, count, seed, dtype: _raw.StatelessMultinomial(
            logits=logits, num_samples=count, seed=seed, output_dtype=dtype
        ),
    ),
    "RandomShuffle": (["T"], lambda value, seed, dtype: _shuffled(value, seed)),
    "ParameterizedTruncatedNormal": (
        ["T", *["dtype"] * 4],
        lambda *inputs, seed, dtype: _bounded_normal(*inputs, seed=seed),
    ),
}


def rewrite(step: Step, platform: str) -> list[Seed]:
    """Replaces the random ops, and returns their seeds.

    If there are any, the step gains the variable `STATE`.
    """
    ops = sorted((x for x in step.all_nodes() if x.op in _STATELESS), key=lambda x: x.name)
    seeds = [(nd.attr(node, "seed").i, nd.attr(node, "seed2").i) for node in ops]
    if ops:
        step.variables[STATE] = tf.TensorSpec([len(ops), 2], tf.int32)
        calls.pass_as_last_input(step, STATE, lambda op: op in _STATELESS)
    scope = DEVICES_GENERATOR if platform == "tpu" else "philox"
    for row, node in enumerate(ops):
        _replace(step, node, row, len(ops), scope)
    return seeds


def initial_state(seeds: Sequence[Seed]) -> np.ndarray[Any, Any]:
    """Returns the first value of `STATE`, with a key and a count for each op's seed.

    As in TensorFlow, an op with no seed differs from session to session.
    """
    generators = (random.Random(str(seed) if any(seed) else None) for seed in seeds)
    return np.array([[x.getrandbits(31), x.getrandbits(31)] for x in generators], np.int32)


def _replace(step: Step, node: nd.Node, row: int, rows: int, scope: str) -> None:
    """Replaces an op with a call that draws from its row of `STATE`, and raises the row's count."""
    types, stateless = _STATELESS[node.op]
    (dtype,) = step.library.output_dtypes(node)

    def draw(*inputs: tf.Tensor) -> tf.Tensor:
        *arguments, handle = inputs
        state = _raw.ReadVariableOp(resource=handle, dtype=tf.int32)
        one_more = tf.scatter_nd([[row, 1]], [1], [rows, 2])
        seed = state[row] + hlo.replica_id() * tf.constant([_REPLICA_STRIDE, 0])
        counted = _raw.AssignAddVariableOp(resource=handle, value=one_more)
        with tf.control_dependencies([counted]), tf.name_scope(scope):
            return tf.identity(stateless(*arguments, seed=seed, dtype=dtype))

    dtypes = [nd.dtype(node, each) if isinstance(each, str) else each for each in types]
    calls.call_instead(step, node, draw, [tf.TensorSpec(None, x) for x in (*dtypes, tf.resource)])
