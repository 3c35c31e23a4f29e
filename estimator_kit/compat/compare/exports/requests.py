"""Makes up requests for a signature, by what its graph does with each input.

Text that the graph parses becomes an Example, a CSV row or an image. Text that it looks up comes
from the table's keys, so that the answers depend on the vocabulary.
"""

from __future__ import annotations

import collections
import contextlib
import importlib
from typing import Any, Iterator, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

_ROWS = 32
_LIST_LENGTH = 3
_OF_A_LIST = [1, 1, 2, 0]
_WORDS = [b"the", b"of", b"a", b"good", b"bad", b"1", b"7"]
_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_IMAGE_DECODERS = ("DecodeImage", "DecodeJpeg", "DecodeAndCropJpeg", "DecodePng")
_LOOKUPS = ("LookupTableFindV2",)
_TABLES = ("HashTableV2", "MutableHashTableV2")
# What follows these no longer depends on the form of the text.
_ENDS = ("StringToHashBucketFast", "MatMul", "Shape", "Size", *_LOOKUPS)


class _Attempt(NamedTuple):
    """The sizes of one request. A graph that refuses one may take the next."""

    largest: int
    unknown_size: int
    rows: int
    is_uneven: bool
    """Whether rows leave out what has a default, and have lists of several lengths."""


class _Feature(NamedTuple):
    """What a parsing op reads under one key."""

    values: Any
    lengths: list[int]
    """The numbers of values that an Example may have for it, the usual one first."""


_ATTEMPTS = [
    _Attempt(largest=100, unknown_size=4, rows=_ROWS, is_uneven=True),
    _Attempt(largest=2, unknown_size=4, rows=_ROWS, is_uneven=True),
    _Attempt(largest=2, unknown_size=4, rows=_ROWS, is_uneven=False),
    _Attempt(largest=2, unknown_size=64, rows=2, is_uneven=False),
    _Attempt(largest=1, unknown_size=1, rows=1, is_uneven=False),
]


def made_up(session: Any, inputs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields requests for these tensors, the most telling first."""
    for attempt in _ATTEMPTS:
        maker = _Maker(session, attempt)
        yield {name: maker.for_input(tensor) for name, tensor in inputs.items()}


class _Maker:
    def __init__(self, session: Any, attempt: _Attempt) -> None:
        self._session = session
        self._attempt = attempt
        self._random = np.random.RandomState(0)

    def for_input(self, tensor: Any) -> Any:
        sizes = [None] if tensor.shape.rank is None else tensor.shape.as_list()
        usual = [self._attempt.rows] + [self._attempt.unknown_size] * len(sizes)
        shape = [other if size is None else size for size, other in zip(sizes, usual)]
        return self._values(tensor, int(np.prod(shape))).reshape(shape)

    def _values(self, tensor: Any, count: int) -> Any:
        """Returns values that suit what the graph does with a tensor."""
        if tensor.dtype == tf.string:
            return np.array(self._texts(tensor, count), object)
        dtype = np.float32 if tensor.dtype == tf.bfloat16 else tensor.dtype.as_numpy_dtype
        if not tensor.dtype.is_floating:
            most = 2 if tensor.dtype.is_bool else self._attempt.largest
            return self._random.randint(most, size=count).astype(dtype)
        # Mostly below 1, as large values saturate a network. Some are large, for buckets.
        scales = np.where(
            self._random.rand(count) < 1 / max(4, count // 16), self._attempt.largest, 1
        )
        return (self._random.rand(count) * scales).astype(dtype)

    def _texts(self, tensor: Any, count: int) -> list[bytes]:
        users = list(_users(tensor, self._session.graph))
        kinds = (*_PARSERS, *_IMAGE_DECODERS, *_LOOKUPS, "DecodeCSV", "StringToNumber")
        first = next((op for op in users if op.type in kinds), None)
        if first is None:
            return self._choose(_WORDS, count)
        if first.type in _PARSERS:
            examples = self._examples([op for op in users if op.type in _PARSERS], count)
            is_a_list = any(op.type == "DecodeProtoV2" for op in users[: users.index(first)])
            return [self._example_list(examples) for _ in examples] if is_a_list else examples
        if first.type == "DecodeCSV":
            return self._csv_rows(first, count)
        if first.type == "StringToNumber":
            return [_as_csv(number) for number in self._values(first.outputs[0], count).tolist()]
        if first.type in _LOOKUPS:
            return self._choose(self._keys(first), count)
        return self._images(count, is_png=all("Jpeg" not in op.type for op in users))

    def _choose(self, texts: list[bytes], count: int) -> list[bytes]:
        return [texts[index] for index in self._random.randint(len(texts), size=count)]

    def _keys(self, lookup: Any) -> list[bytes]:
        """Returns a table's keys and one that it lacks, or in a function those of all tables."""
        graph = self._session.graph
        tables = [lookup.inputs[0].op]
        if lookup.graph is not graph or tables[0].type not in _TABLES:
            tables = [op for op in graph.get_operations() if op.type in _TABLES]
        keys: set[bytes] = set()
        for table in tables:
            if table.get_attr("key_dtype") == tf.string:
                exported = tf.raw_ops.LookupTableExportV2(
                    table_handle=table.outputs[0],
                    Tkeys=tf.string,
                    Tvalues=table.get_attr("value_dtype"),
                )
                with contextlib.suppress(tf.errors.OpError):  # Nothing has filled it.
                    keys.update(self._session.run(exported.keys).ravel().tolist())
        return [*sorted(keys), b"unknown"] if keys else _WORDS

    def _images(self, count: int, is_png: bool) -> list[bytes]:
        blocks = self._random.randint(256, size=[count, 8, 8, 3]).astype(np.uint8)
        with tf.Graph().as_default(), tf.Session() as session:
            pixels = tf.placeholder(tf.uint8)
            encoded = tf.image.encode_png(pixels) if is_png else tf.image.encode_jpeg(pixels)
            return [session.run(encoded, {pixels: x.repeat(8, 0).repeat(8, 1)}) for x in blocks]

    def _csv_rows(self, decoder: Any, count: int) -> list[bytes]:
        columns = []
        for index, (output, default) in enumerate(zip(decoder.outputs, decoder.inputs[1:])):
            fields = [_as_csv(value) for value in self._values(output, count).tolist()]
            if self._attempt.is_uneven and default.shape.num_elements():
                fields = [b"" if (row + index) % 4 == 3 else x for row, x in enumerate(fields)]
            columns.append(fields)
        return [decoder.get_attr("field_delim").join(row) for row in zip(*columns)]

    def _examples(self, parsers: list[Any], count: int) -> list[bytes]:
        examples = [tf.train.Example() for _ in range(count)]
        features = dict(item for parser in parsers for item in _features(parser))
        for index, (key, (values, lengths)) in enumerate(sorted(features.items())):
            kind = {tf.string: "bytes_list", tf.int64: "int64_list"}.get(values.dtype, "float_list")
            rows = self._values(values, count * max(lengths)).reshape(count, -1).tolist()
            for turn, (example, row) in enumerate(zip(examples, rows), index):
                length = lengths[turn % len(lengths) if self._attempt.is_uneven else 0]
                if length:
                    getattr(example.features.feature[key], kind).value.extend(row[:length])
        return [example.SerializeToString() for example in examples]

    def _example_list(self, examples: list[bytes]) -> bytes:
        """Returns an ExampleListWithContext, as ranking models take, from fields 1 and 2."""
        items = tf.train.BytesList(value=self._choose(examples, _LIST_LENGTH)).SerializeToString()
        context = tf.train.BytesList(value=self._choose(examples, 1)).SerializeToString()
        return items + b"\x12" + context[1:]


def _users(tensor: Any, graph: Any) -> Iterator[Any]:
    """Yields the ops that depend on a tensor, nearest first, with those in their functions."""
    pending, seen = collections.deque(tensor.consumers()), set()
    while pending:
        op = pending.popleft()
        if op not in seen:
            seen.add(op)
            yield op
            if op.type not in _ENDS:
                pending.extend(x for output in op.outputs for x in output.consumers())
                pending.extend(x for body in _bodies(op, graph) for x in body.get_operations())


def _bodies(op: Any, graph: Any) -> list[Any]:
    """Returns the graph of each function that an op calls. `graph` is the outermost one."""
    convert = importlib.import_module("tensorflow.python.framework.function_def_to_graph")
    names = [value.func.name for value in op.node_def.attr.values() if value.func.name]
    functions = [graph._get_function(name) for name in names]
    with graph.as_default():
        return [
            convert.function_def_to_graph(getattr(x, "cached_definition", None) or x.definition)
            for x in functions
            if x is not None
        ]


def _features(parser: Any) -> Iterator[tuple[str, _Feature]]:
    """Yields each key that a parsing op reads: the sparse, then the dense, then the ragged."""
    sparse, dense = len(parser.get_attr("sparse_types")), len(parser.get_attr("Tdense"))
    if parser.type == "ParseSingleExample":
        keys = [*parser.get_attr("sparse_keys"), *parser.get_attr("dense_keys")]
    else:
        tensors = (
            parser.inputs[2:5]
            if parser.type.endswith("2")
            else parser.inputs[2 : 2 + sparse + dense]
        )
        keys = [key for x in tensors for key in np.ravel(np.array(tf.get_static_value(x), object))]
    outputs = [*parser.outputs[sparse : 2 * sparse], *parser.outputs[3 * sparse :]]
    defaults = list(parser.inputs)[len(parser.inputs) - dense :]
    lengths = [_OF_A_LIST] * sparse
    for shape, default in zip(parser.get_attr("dense_shapes"), defaults):
        size = int(np.prod([each or 1 for each in tf.TensorShape(shape).as_list()]))
        lengths.append([size, size, size, 0] if default.shape.num_elements() else [size])
    for key, values, possible in zip(keys, outputs, lengths + [_OF_A_LIST] * len(keys)):
        if key is not None:
            yield key.decode(), _Feature(values, possible)


def _as_csv(value: Any) -> bytes:
    if isinstance(value, bytes):
        return b'"' + value.replace(b'"', b'""') + b'"' if b"," in value else value
    return str(value).encode()
