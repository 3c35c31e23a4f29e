"""Names the tensors of a batch, and plays recorded batches in an input_fn's place."""

from __future__ import annotations

import importlib
import re
from typing import Any, Iterator, Mapping, Sequence

import tensorflow.compat.v1 as tf

_nest = importlib.import_module("tensorflow.python.util.nest")
_Dataset = importlib.import_module("tensorflow.python.data.ops.dataset_ops").DatasetV2
_RANDOM_OP = re.compile("Shuffle|Random|Sampl|Multinomial|TruncatedNormal")


def tensors_of(features: Any, labels: Any) -> dict[str, Any]:
    """Returns a batch's dense tensors by name. A sparse or ragged tensor gives several.

    They are in the order of `tf.nest`.
    """
    found: dict[str, Any] = {}
    for path, leaf in _nest.flatten_with_tuple_paths({"features": features, "labels": labels}):
        name = "/".join(map(str, path))
        parts = tf.nest.flatten(leaf, expand_composites=True)
        if isinstance(leaf, tf.SparseTensor):
            found.update(zip((f"{name}/{x}" for x in ("indices", "values", "dense_shape")), parts))
        elif parts[0] is not leaf:
            found.update((f"{name}/{index}", part) for index, part in enumerate(parts))
        elif tf.is_tensor(leaf):
            found[name] = leaf
    return found


def source_of_randomness(graph: Any) -> str | None:
    """Names what makes the input differ from run to run, or returns None.

    The graph must hold only the input so far.
    """
    graph_def = graph.as_graph_def()
    bodies = [graph_def.node, *(each.node_def for each in graph_def.library.function)]
    for node in (node for body in bodies for node in body):
        is_sloppy = "sloppy" in node.attr and node.attr["sloppy"].b
        is_sloppy |= "deterministic" in node.attr and node.attr["deterministic"].s == b"false"
        if (_RANDOM_OP.search(node.op) and "Initializer" not in node.name) or is_sloppy:
            return node.op
    runners = graph.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
    if any(len(runner.enqueue_ops) > 1 for runner in runners):
        return "a queue with several threads"
    return None


def next_batch(session: Any, tensors: Mapping[str, Any], hooks: Sequence[Any]) -> Any:
    """Returns the next batch. An input_fn may make placeholders, which the hooks feed."""
    try:
        return session.run(tensors)
    except tf.errors.InvalidArgumentError as error:
        if "must feed a value" not in error.message:
            raise
    context = tf.train.SessionRunContext(tf.train.SessionRunArgs(tensors), session)
    feeds = {}
    for hook in hooks:
        asked = hook.before_run(context)
        if asked and asked.feed_dict:
            feeds.update(asked.feed_dict)
    return session.run(tensors, feeds)


def replay(
    made: Any, batches: Sequence[Mapping[str, Any]], with_labels: bool, context: Any | None
) -> Any:
    """Returns an input that has the structure of `made` and the values of `batches`.

    `made` is what the script's input_fn has returned. `context` is the TPUContext on a TPU, and
    None elsewhere.
    """
    is_dataset = isinstance(made, _Dataset)
    element = tf.data.make_initializable_iterator(made).get_next() if is_dataset else made
    features, labels = element if isinstance(element, (list, tuple)) else (element, None)
    # Features in a tuple keep their labels, or they would be taken for features and labels.
    is_paired = isinstance(features, (list, tuple))
    if not (with_labels or is_paired):
        labels = None
    tensors = tensors_of(features, labels)
    unknown = sorted(tensors.keys() - batches[0].keys())
    if unknown:
        raise ValueError(f"The other side's batches have no {unknown[0]}.")

    def generate() -> Iterator[Any]:
        for batch in batches:
            values = tuple(batch[name] for name in tensors)
            if context:
                yield from _shares(values, tensors, context)
            else:
                yield values

    def packed(*values: Any) -> Any:
        template = features if labels is None and not is_paired else (features, labels)
        given = dict(zip(map(id, tensors.values()), values))
        flat = [given.get(id(x), x) for x in tf.nest.flatten(template, expand_composites=True)]
        return tf.nest.pack_sequence_as(template, flat, expand_composites=True)

    types, shapes = zip(*((x.dtype.base_dtype, x.shape) for x in tensors.values()))
    dataset = tf.data.Dataset.from_generator(generate, types, shapes)
    if is_dataset or context:
        return dataset.map(tf.autograph.experimental.do_not_convert(packed))
    return packed(*tf.data.make_one_shot_iterator(dataset).get_next())


def _shares(values: Sequence[Any], tensors: Mapping[str, Any], context: Any) -> Iterator[Any]:
    """Yields this host's rows, in batches of the size that its input_fn makes."""
    _, host, hosts, _ = context.current_input_fn_deployment()
    rows = len(values[0]) // hosts
    size = tf.dimension_value(next(iter(tensors.values())).shape[0]) or rows
    for start in range(host * rows, (host + 1) * rows, size):
        yield tuple(each[start : start + size] for each in values)
