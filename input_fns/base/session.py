"""Runs graph code outside any Estimator, whether or not the caller executes eagerly."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_v1 = tf.compat.v1


def elements(make: Callable[[], tf.data.Dataset]) -> Iterator[Any]:
    """Yields a dataset's elements as NumPy values."""
    with tf.Graph().as_default() as graph:
        iterator = _v1.data.make_initializable_iterator(make())
        element, tables = iterator.get_next(), _v1.tables_initializer()
    with _session(graph) as session:
        session.run(tables)
        session.run(iterator.initializer)
        fetch = session.make_callable(element)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                yield fetch()


@contextlib.contextmanager
def function_of_bytes(
    build: Callable[[tf.Tensor], Any], shape: Any = ()
) -> Iterator[Callable[[Any], Any]]:
    """Yields a Python function that runs the graph which `build` makes of a string tensor."""
    with tf.Graph().as_default() as graph:
        content = _v1.placeholder(tf.string, shape)
        result = build(content)
    with _session(graph) as session:
        yield session.make_callable(result, [content])


def _session(graph: tf.Graph) -> contextlib.closing[Any]:
    # Not the session's own `with`, which would make its graph the caller's default.
    config = _v1.ConfigProto(device_count={"GPU": 0})
    return contextlib.closing(_v1.Session(graph=graph, config=config))
