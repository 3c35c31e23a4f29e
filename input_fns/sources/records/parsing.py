"""From a batch of serialized Examples or SequenceExamples to columns."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.base import sequences
from input_fns.base.data_source import Columns, Stage
from input_fns.sources.records import feature_lists
from input_fns.sources.records.fields import Field
from input_fns.sources.records.labels import Numbering


def parsed(
    fields: Mapping[str, Field], numbering: Numbering | None, records: tf.Tensor
) -> dict[str, Any]:
    """Returns each feature by its name. One that is to be padded is ragged."""
    context = [field for field in fields.values() if not field.steps_of]
    parsers = {name: x for field in context for name, x in field.parsers().items()}
    found = tf.io.parse_example(records, parsers) if parsers else {}
    lists = {x.name: x.parsers()[x.name] for x in fields.values() if x.steps_of}
    if lists:
        _, steps, _ = tf.io.parse_sequence_example(records, sequence_features=lists)
        found |= steps
    for field in fields.values():
        if field.is_numbered and numbering:
            found[field.name] = tf.ragged.map_flat_values(numbering, found[field.name])
    return found


def loaded(fields: Mapping[str, Field], numbering: Numbering | None, records: tf.Tensor) -> Columns:
    """Parses a batch of records into columns of static shapes. Images stay encoded."""
    features = parsed(fields, numbering, records)
    columns: Columns = {}
    for key, field in fields.items():
        values = features[field.name]
        if field.steps_of:
            columns |= _padded_steps(key, field, values, records.shape[0])
        elif field.is_padded:
            columns |= sequences.padded_batch(key, values, field.shape[0], records.shape[0])
        else:
            columns[key] = field.unpack(values)
        if field.resizes and field.shape_features:
            stated = tf.concat([features[name] for name in field.shape_features], axis=1)
            size = stated.to_tensor(shape=[None, 2])
            columns[_size_key(key)] = tf.ensure_shape(size, [records.shape[0], 2])
    return columns


def decoder(fields: Mapping[str, Field], are_plain: bool = False) -> Stage | None:
    """Returns the stage for images. `are_plain` says that all of their `Header`s are."""
    encoded = {key: field for key, field in fields.items() if field.decodes_each}

    def one(key: str, example: Columns) -> tf.Tensor:
        if encoded[key].steps_of:
            return _decoded_steps(
                encoded[key], example[key], example[sequences.mask_name(key)], are_plain
            )
        return encoded[key].decode(example[key], example.get(_size_key(key)), are_plain)

    def decode(example: Columns) -> Columns:
        sizes = set(map(_size_key, encoded))
        rest = {key: value for key, value in example.items() if key not in sizes}
        return rest | {key: one(key, example) for key in encoded}

    return decode if encoded else None


def values_named(records: Iterable[bytes], names: Sequence[str]) -> dict[str, list[Any]]:
    """Returns each record's one value, its list of several, or None if it has no such feature."""
    if not names:
        return {}
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for record in records:
        features = feature_lists.features_in(record)
        for name, column in columns.items():
            column.append(_plain(features[name]) if name in features else None)
    return columns


def _plain(feature: Any) -> Any:
    """Returns a feature in Python: its only value, a list of its values or steps, or None."""
    if feature_lists.is_list(feature):
        return list(map(_plain, feature.feature))
    if not feature.WhichOneof("kind"):
        return None
    values = feature_lists.values_of(feature)
    return values[0] if len(values) == 1 else values


def _padded_steps(key: str, field: Field, rows: tf.RaggedTensor, count: int | None) -> Columns:
    """Returns a list's steps, padded or cut to the field's length, and their mask.

    `rows` has a record's steps in each row, and a step's values in each of those.
    """
    steps, length = rows.values, field.shape[0]
    widths = steps.row_lengths()
    if field.pads_steps:
        fits, problem = widths <= field.width, f"more than {field.width}"
    else:
        fits, problem = tf.equal(widths, field.width), f"other than {field.width}"
    check = tf.Assert(tf.reduce_all(fits), [f"A step of {field.name!r} has {problem} values."])
    with tf.control_dependencies([check]):
        dense = tf.identity(steps.to_tensor(shape=[None, field.width]))

    def padded(values: tf.Tensor) -> tf.Tensor:
        shape = [length, *values.shape[1:]]
        batch = rows.with_values(values).to_tensor(shape=[None, *shape])
        return tf.ensure_shape(batch, [count, *shape])

    if field.pads_steps:
        mask = tf.sequence_mask(widths, field.width, tf.float32)
    else:
        mask = tf.ones_like(widths, tf.float32)
    values = field.unpack(tf.reshape(dense, [-1, *field.stored_shape]))
    return {key: padded(values), sequences.mask_name(key): padded(mask)}


def _decoded_steps(
    field: Field, contents: tf.Tensor, mask: tf.Tensor, are_plain: bool
) -> tf.Tensor:
    """Decodes one example's list of images, with zeros for the steps that only pad."""
    decode = functools.partial(field.decode, stated_size=None, is_plain=are_plain)
    traced = tf.function(decode, autograph=False).get_concrete_function(
        tf.TensorSpec([], tf.string)
    )
    spec = tf.TensorSpec.from_tensor(traced.structured_outputs)

    def step(content_and_mask: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        content, is_real = content_and_mask
        return tf.cond(
            is_real > 0, lambda: traced(content), lambda: tf.zeros(spec.shape, spec.dtype)
        )

    return tf.ensure_shape(tf.map_fn(step, (contents, mask), fn_output_signature=spec), field.shape)


def _size_key(key: str) -> str:
    return f"<size of {key}>"
