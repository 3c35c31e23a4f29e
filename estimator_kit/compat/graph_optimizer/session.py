"""Has a session run an optimized copy of its graph, in a second session that nobody else sees.

TensorFlow makes an Estimator's session deep inside its own code. So such a session joins a subclass
as it starts, in the way of those on a back end's address.
"""

import contextlib
import contextvars
import dataclasses
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import graph_copy, rewriting
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import machine

_v1 = tf.compat.v1

_START = Patch(
    "python.client.session:Session.__init__",
    Scope.FAST,
    "An Estimator's session runs an optimized copy of its graph",
)
_NEW_NAME = re.compile(rf"(?<=\{{\{{node )([^}}]*?)/{graph_copy.SCOPE}(_\d+)?/[^}}]*")


@dataclasses.dataclass(frozen=True)
class _Request:
    graph: tf.Graph
    wanted: list[str]


_request = contextvars.ContextVar[_Request | None]("request", default=None)


@contextlib.contextmanager
def optimized(graph: tf.Graph, wanted: Iterable[str]) -> Iterator[None]:
    """Has the local sessions that are made for `graph` within the block run an optimized copy.

    `wanted` names the ops and tensors that a step runs and fetches. All others can be run too.
    The rewrites are for a CPU, so a machine with a GPU keeps the plain graph.
    """
    _START.wrap(_start)
    is_on = machine.is_fast_path_on() and not tf.config.get_visible_devices("GPU")
    token = _request.set(_Request(graph, list(wanted)) if is_on else None)
    try:
        yield
    finally:
        _request.reset(token)


def _start(construct: Any, session: Any, *args: Any, **kwargs: Any) -> None:
    construct(session, *args, **kwargs)
    request = _request.get()
    is_requested = request and request.graph is session.graph
    if request and is_requested and type(session) is _v1.Session and not session.sess_str:
        session.__class__ = OptimizedSession
        session._join(request.wanted)


class OptimizedSession(tf.compat.v1.Session):
    """A session whose runs go to a copy of its graph, which is made at the first of them.

    The base class handles fetch structures and feeds. Its own runtime stays empty.
    """

    def _join(self, wanted: list[str]) -> None:
        self._wanted, self._lock = wanted, threading.Lock()
        self._copy: graph_copy.GraphCopy | None = None
        self._inner: Any = None
        self._calls: dict[object, Callable[..., list[Any]]] = {}

    def _current_copy(self) -> graph_copy.GraphCopy:
        """Returns the copy, with all the ops that the graph has by now. It needs the lock."""
        if self._copy is None:
            self._copy = rewriting.optimize(self.graph, self._wanted, self._config)
            self._inner = graphs.PlainErrorSession(graph=self._copy.graph, config=self._config)
        self._copy.catch_up()
        return self._copy

    def is_replaced(self, tensor: tf.Tensor) -> bool:
        """Returns whether a rewrite has put another tensor in the place of this one."""
        with self._lock:
            return bool(self._current_copy().current(tensor.name).name != tensor.name)

    @override
    def _make_callable_from_options(self, options: Any) -> Callable[..., Any]:
        with self._lock:
            return self._inner_callable(self._current_copy(), options)

    def _inner_callable(self, copy: graph_copy.GraphCopy, options: Any) -> Callable[..., Any]:
        """Returns the inner session's callable for a request in the names of the user's graph."""
        fed = [copy.current(_tensor_name(name)) for name in options.feed]
        fetches = [copy.current(_tensor_name(name)) for name in options.fetch]
        targets = [graphs.op_of(copy.current(name)) for name in options.target]
        connections = copy.connections_for([*targets, *(each.op for each in fetches)], fed)
        for each in options.tensor_connection:
            source, end = map(_tensor_name, (each.from_tensor, each.to_tensor))
            connections[copy.current(end).name] = copy.current(source).name
        request = config_pb2.CallableOptions(
            feed=[each.name for each in fed],
            fetch=[connections.get(each.name, each.name) for each in fetches],
            target=[each.name for each in targets],
            run_options=options.run_options,
        )
        for end, source in connections.items():
            request.tensor_connection.add(from_tensor=source, to_tensor=end)
        return self._inner._make_callable_from_options(request)

    @override
    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        # The base class would turn the two protos into C buffers on their way to `_do_run`.
        return self._run(None, fetches, feed_dict, options, run_metadata)

    @override
    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, run_metadata: Any
    ) -> list[Any]:
        request = config_pb2.CallableOptions(
            feed=[reference.deref().name for reference in feeds],
            fetch=[tensor.name for tensor in fetches],
            target=sorted(op.name for op in targets),
            run_options=options,
        )
        key = request.SerializeToString()
        if key not in self._calls:
            self._calls[key] = self._do_call(self._make_callable_from_options, request)
        call = self._calls[key]
        values = self._do_call(lambda: call(*feeds.values(), run_metadata=run_metadata))
        # A callable's arrays may be the session's own memory.
        return [each.copy() if type(each) is np.ndarray else each for each in values]

    @override
    def _do_call(self, fn: Any, *args: Any) -> Any:
        return super()._do_call(_with_the_users_names, fn, *args)

    @override
    def make_callable(
        self, fetches: Any, feed_list: Any = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        # With a feed list, even an empty one, the callable goes through `run`.
        return super().make_callable(fetches, feed_list or [], accept_options)

    @override
    def close(self) -> None:
        if self._inner is not None:
            self._inner.close()
        super().close()


def _tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def _with_the_users_names(function: Any, *args: Any) -> Any:
    """Calls the function. An error of one of our ops names the user's op that it stands for."""
    try:
        return function(*args)
    except tf.errors.OpError as error:
        raise type(error)(None, None, _NEW_NAME.sub(r"\1", error.message)) from None
