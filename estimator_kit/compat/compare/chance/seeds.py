"""Seeds each random op by what it is, in place of the script's seeds and the graph's.

With the same seeds, TensorFlow's kernels draw the same numbers in every release. An op's seeds come
from its type, its shape, and how many such ops its graph has had, so that other ops cannot shift
them.
"""

from __future__ import annotations

import collections
import importlib
import weakref
import zlib
from typing import Any

import tensorflow.compat.v1 as tf

from .. import script_source
from ..patching import by_name, declare, wrap
from . import draws

_SEEDS = "Gives both sides the same random numbers"
_OPS = [
    declare(
        "python.ops.gen_random_ops:multinomial,parameterized_truncated_normal,random_gamma,"
        "random_poisson_v2,random_shuffle,random_standard_normal,random_uniform,"
        "random_uniform_int,truncated_normal",
        _SEEDS,
    ),
    declare(
        "python.ops.gen_candidate_sampling_ops:fixed_unigram_candidate_sampler,"
        "learned_unigram_candidate_sampler,log_uniform_candidate_sampler,uniform_candidate_sampler",
        _SEEDS,
    ),
    declare("python.ops.gen_image_ops:sample_distorted_bounding_box_v2", _SEEDS),
    declare("python.ops.gen_nn_ops:fractional_avg_pool,fractional_max_pool", _SEEDS),
    declare("python.ops.gen_experimental_dataset_ops:random_dataset,random_dataset_v2", _SEEDS),
]
_STATELESS_OPS = declare(
    "python.ops.gen_stateless_random_ops_v2:stateless_random_normal_v2,"
    "stateless_random_uniform_v2,stateless_truncated_normal_v2",
    "Has Keras's initializers draw as they did in its earlier releases",
)
_STATEFUL_OPS = {
    "stateless_random_normal_v2": "random_standard_normal",
    "stateless_random_uniform_v2": "random_uniform",
    "stateless_truncated_normal_v2": "truncated_normal",
}

_counts: Any = weakref.WeakKeyDictionary()


def apply_patches() -> None:
    """Seeds all random ops from now on."""
    for target in _OPS:
        wrap(target, _seeded)
    wrap(_STATELESS_OPS, _stateful_in_an_initializer)


def next_seed(kind: str) -> int:
    """Returns the seed for the next op of this kind in the default graph."""
    counts = _counts.setdefault(tf.get_default_graph(), collections.Counter())
    counts[kind] += 1
    return zlib.crc32(f"{kind} {counts[kind]}".encode()) % (2**31 - 1) + 1


def _seeded(real: Any, *args: Any, **kwargs: Any) -> Any:
    given = by_name(real, args, kwargs)
    kind = real.__name__.replace("_v2", "")
    if draws.replaces(kind):
        return draws.in_place_of(real(**given))
    if "shape" in given:
        shape = tf.get_static_value(tf.convert_to_tensor(given["shape"]))
        kind += str(None if shape is None else shape.tolist())
    return real(**{**given, "seed": next_seed(kind), "seed2": 1})


def _stateful_in_an_initializer(real: Any, *args: Any, **kwargs: Any) -> Any:
    modules = script_source.calling_modules()
    if not any("keras" in name and "initializers" in name for name in modules):
        return real(*args, **kwargs)
    given = by_name(real, args, kwargs)
    stateful = importlib.import_module("tensorflow.python.ops.gen_random_ops")
    return getattr(stateful, _STATEFUL_OPS[real.__name__])(given["shape"], given["dtype"])
