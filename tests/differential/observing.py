"""Makes one call, and collects all that a program could see of its answer."""

import collections.abc
import contextlib
import enum
import logging
import os
import random
import tempfile
import warnings
import zlib

import numpy as np
import tensorflow as tf

from tests.differential import inputs, outcomes

v1 = tf.compat.v1
_PLAIN = (bool, int, float, str, bytes, type(None), np.ndarray, np.generic)

_session = None
_started = set()


def outcome_of(call, family):
    """Returns the outcome of a call of a family, which is only an `error` if it raises."""
    try:
        entries = {}
        for path, (value, graph_facts) in answers(call, family).items():
            entries[path] = value if path == "no gradient" else outcomes.entry(value)
            if graph_facts:
                entries[path].update(graph_facts)
                if not getattr(family, "COMPARES_NAMES", True):
                    entries[path].pop("name", None)
        return entries
    except Exception as error:
        return {"error": _one_line(error)}


def answers(call, family):
    """Returns each path's value, with its static shape and name if it comes from a graph.

    On 2.x the call is eager, unless it names `compat.v1`.
    """
    namespace = {**vars(family), **{x: getattr(inputs, x) for x in inputs.__all__}}
    namespace.update(tf=tf, np=np)
    is_eager = tf.executing_eagerly() and "compat.v1" not in call
    with _a_fresh_start():
        if is_eager:
            return _eager_answers(call, namespace)
        with tf.Graph().as_default():
            return _graph_answers(call, namespace)


def session():
    """Returns the call's session, with all variables and tables started. Families may use it.

    A trainable float gets values that depend on its name, so a wrong name gives wrong answers.
    """
    global _session
    if _session is None:
        config = v1.ConfigProto(intra_op_parallelism_threads=1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True  # It is slow.
        _session = v1.Session(config=config)
    tables = [x for x in v1.get_collection(v1.GraphKeys.TABLE_INITIALIZERS) if x not in _started]
    variables = [x for x in _variables() if x.name not in _started]
    _started.update(tables, (x.name for x in variables))
    given = {
        x.initializer.inputs[1]: weights(x.op.name, x.shape.as_list(), x.dtype.as_numpy_dtype)
        for x in variables
        if x.trainable and x.dtype.is_floating and x.shape.is_fully_defined()
    }
    if variables or tables:
        _session.run([[x.initializer for x in variables], tables], given)
    return _session


def weights(name, shape, dtype=np.float32):
    """Returns values for a weight that depend on its name."""
    state = np.random.RandomState(zlib.crc32(name.encode()))
    return np.float32(state.uniform(-0.8, 0.8, shape)).astype(dtype)


def _variables():
    return [*v1.global_variables(), *v1.local_variables()]


@contextlib.contextmanager
def _a_fresh_start():
    """Gives a call an empty folder, the same random seeds, and no warnings."""
    global _session
    logging.disable(logging.CRITICAL)
    random.seed(0)
    np.random.seed(0)
    home = os.getcwd()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(home)
            if _session is not None:
                _session.close()
            _session = None
            _started.clear()


def _eager_answers(call, namespace):
    tf.random.set_seed(None)  # Starts each seeded op afresh.
    with tf.GradientTape() as tape:
        inputs.start_call(tape.watch)
        leaves = dict(_leaves(eval(call, namespace)))
    with _noting_failure(leaves):
        floats = _floats(leaves)
        if floats and inputs.differentiable:
            slopes = tape.gradient(floats, inputs.differentiable, list(map(_slope_for, floats)))
            leaves.update(_gradient_leaves(slopes))
    return {path: (x.numpy() if tf.is_tensor(x) else x, None) for path, x in leaves.items()}


def _graph_answers(call, namespace):
    inputs.start_call(lambda _: None)
    leaves = dict(_leaves(eval(call, namespace)))
    graph = v1.get_default_graph()
    facts = {path: _graph_facts(path, x) for path, x in leaves.items() if tf.is_tensor(x)}
    collections = {
        f"collection/{key}": len(graph.get_collection(key))
        for key in graph.get_all_collection_keys()
        if isinstance(key, str) and not key.startswith("_") and not key.endswith("_context")
    }
    found = _evaluated(leaves)
    for each in _variables():
        shape = None if each.shape.ndims is None else each.shape.as_list()
        found[f"variable/{each.op.name}"] = f"{each.dtype.name} {shape}"
    with _noting_failure(found):
        floats, sources = _floats(leaves), [*inputs.differentiable, *v1.trainable_variables()]
        if floats and sources:
            slopes = tf.gradients(floats, sources, list(map(_slope_for, floats)))
            found.update(_evaluated(dict(_gradient_leaves(slopes))))
    found.update({key: size for key, size in collections.items() if size})
    return {path: (value, facts.get(path)) for path, value in found.items()}


def _graph_facts(path, tensor):
    """Returns a tensor's static shape, and its name if a program could know that beforehand."""
    facts = {}
    if tensor.shape.ndims is not None:
        facts["static"] = tensor.shape.as_list()
    is_a_part = path.endswith(("indices", "values", "dense_shape", "row_splits"))
    if not (is_a_part or "/" in tensor.name or tensor.name.startswith(("Const", "Placeholder"))):
        facts["name"] = tensor.name
    return facts


def _evaluated(leaves):
    fetches = {path: x for path, x in leaves.items() if not isinstance(x, _PLAIN)}
    return {**leaves, **session().run(fetches)} if fetches else dict(leaves)


@contextlib.contextmanager
def _noting_failure(found):
    try:
        yield
    except Exception as error:
        found["no gradient"] = _one_line(error)


def _floats(leaves):
    return [x for x in leaves.values() if tf.is_tensor(x) and x.dtype == tf.float32]


def _slope_for(output):
    """Returns a gradient to start from, which differs between an output's elements."""
    return 2 + tf.tanh(output)


def _gradient_leaves(slopes):
    for index, slope in enumerate(slopes):
        if slope is not None:
            yield f"gradient/{index}", tf.convert_to_tensor(slope)


def _leaves(value, path=""):
    """Yields a path for each tensor, operation and plain value in an answer."""
    parts = _parts(value)
    if parts is not None:
        for key, part in parts:
            yield from _leaves(part, f"{path}/{key}".lstrip("/"))
    elif isinstance(value, tf.Variable):
        yield path, tf.convert_to_tensor(value)
    elif isinstance(value, (tf.TensorShape, tf.DType, enum.Enum)):
        yield path, _as_text(value)
    elif isinstance(value, (*_PLAIN, tf.Operation)) or tf.is_tensor(value):
        yield path, value
    elif isinstance(value, v1.Dimension):
        yield path, f"Dimension {value.value}"


def _parts(value):
    """Returns the keys and the parts of a container, and None for anything else."""
    if isinstance(value, (tf.SparseTensor, tf.IndexedSlices)):
        return [(x, getattr(value, x)) for x in ("indices", "values", "dense_shape")]
    if isinstance(value, (tf.RaggedTensor, v1.ragged.RaggedTensorValue)):
        return [("values", value.values), ("row_splits", value.row_splits)]
    if isinstance(value, collections.abc.Mapping):
        return value.items()
    if hasattr(value, "_fields"):
        return [(x, getattr(value, x)) for x in value._fields]
    if isinstance(value, (list, tuple)):
        return enumerate(value)
    return None


def _as_text(value):
    if isinstance(value, tf.TensorShape):
        return f"TensorShape {None if value.ndims is None else value.as_list()}"
    return f"{type(value).__name__} {value.name}"


def _one_line(error):
    lines = [each for each in str(error).splitlines() if not each.startswith("  ")]  # No stack.
    return f"{type(error).__name__}: {' '.join(' '.join(lines).split())}"[:400]
