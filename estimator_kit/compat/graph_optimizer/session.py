"""Has a session run an optimized copy of its graph, in a second session that nobody else sees.

TensorFlow makes an Estimator's session deep inside its own code. So such a session joins a subclass
as it starts, in the way of those on a back end's address.
"""

import contextlib
import contextvars
import dataclasses
import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import graph_copy, rewriting
from estimator_kit.compat.graph_optimizer.runtime import Runtime
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import machine

_logger = logging.getLogger("tensorflow")
_v1 = tf.compat.v1

_START = Patch(
    "python.client.session:Session.__init__",
    Scope.FAST,
    "An Estimator's session runs an optimized copy of its graph",
)
_NEW_NAME = re.compile(rf"(?<=\{{\{{node )([^}}]*?)/{graph_copy.SCOPE}(_\d+)?/[^}}]*")


@dataclasses.dataclass(frozen=True)
class Request:
    """Says which graph's sessions to optimize, and how."""

    graph: tf.Graph
    wanted: Sequence[str]
    """The names of the ops and tensors that a step runs and fetches. All others can be run too."""
    runtime: Runtime | None = None
    """One that has served an equal graph, to use in place of a new one."""
    constants: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The values in which this graph's input differs from that one's."""
    keep: Callable[[Runtime], None] | None = None
    """Gets the runtime when the session closes, which then leaves it open."""


_request = contextvars.ContextVar[Request | None]("request", default=None)


def is_on() -> bool:
    """Returns whether graphs are optimized. The rewrites are for a CPU, so not beside a GPU."""
    return machine.is_fast_path_on() and not tf.config.get_visible_devices("GPU")


@contextlib.contextmanager
def optimized(request: Request) -> Iterator[None]:
    """Has the local sessions that are made for a graph within the block run an optimized copy."""
    _START.wrap(_start)
    token = _request.set(request if is_on() else None)
    try:
        yield
    finally:
        _request.reset(token)


def _start(construct: Any, session: Any, *args: Any, **kwargs: Any) -> None:
    construct(session, *args, **kwargs)
    request = _request.get()
    is_local = type(session) is _v1.Session and not session.sess_str
    if request and request.graph is session.graph and is_local:
        session.__class__ = OptimizedSession
        session._join(request)
        _request.set(None)  # A hook may open a session of its own.


class OptimizedSession(tf.compat.v1.Session):
    """A session whose runs go to a copy of its graph, which is made at the first of them.

    The base class handles fetch structures and feeds. Its own runtime stays empty, unless the graph
    cannot be copied: then this becomes a stock session again.
    """

    _rewrites = rewriting.REWRITES

    def _join(self, request: Request) -> None:
        self._request, self._lock = request, threading.Lock()
        self._runtime = request.runtime
        self._calls: dict[object, Callable[..., list[Any]]] = {}

    @property
    def runtime(self) -> Runtime | None:
        """The copy and its session, or None if this has become a stock session."""
        with self._lock:
            if self._runtime is None and isinstance(self, OptimizedSession):
                try:
                    wanted = self._request.wanted
                    self._runtime = Runtime(self.graph, wanted, self._rewrites, self._config)
                except Exception:  # A graph of over 2 GB, for one, cannot be copied.
                    _logger.warning("The graph is not optimized.", exc_info=True)
                    self.__class__ = _v1.Session
            return self._runtime

    def is_replaced(self, tensor: tf.Tensor) -> bool:
        """Returns whether a rewrite has put another tensor in the place of this one."""
        runtime = self.runtime
        return bool(runtime and runtime.current(tensor.name).name != tensor.name)

    @override
    def _make_callable_from_options(self, options: Any) -> Callable[..., Any]:
        if runtime := self.runtime:
            return runtime.callable_for(options, self._request.constants)
        return self._make_callable_from_options(options)

    @override
    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if not self._closed and not self.runtime:
            return _v1.Session.run(self, fetches, feed_dict, options, run_metadata)
        # The base class would turn the two protos into C buffers on their way to `_do_run`.
        return self._run(None, fetches, feed_dict, options, run_metadata)

    @override
    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, run_metadata: Any
    ) -> list[Any]:
        fed = [reference.deref() for reference in feeds]
        key = (
            len(fed),
            *map(id, (*fed, *fetches, *targets)),
            options and options.SerializeToString(),
        )
        if key not in self._calls:
            request = config_pb2.CallableOptions(
                feed=[tensor.name for tensor in fed],
                fetch=[tensor.name for tensor in fetches],
                target=sorted(op.name for op in targets),
                run_options=options,
            )
            self._calls[key] = self._do_call(self._make_callable_from_options, request)
        call = self._calls[key]
        values = self._do_call(lambda: call(*feeds.values(), run_metadata=run_metadata))
        # A callable's arrays may be the session's own memory.
        return [each.copy() if type(each) is np.ndarray else each for each in values]

    @override
    def _do_call(self, fn: Any, *args: Any) -> Any:
        return _v1.Session._do_call(self, _with_the_users_names, fn, *args)

    @override
    def make_callable(
        self, fetches: Any, feed_list: Any = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        # With a feed list, even an empty one, the callable goes through `run`.
        return super().make_callable(fetches, feed_list or [], accept_options)

    @override
    def _extend_graph(self) -> None:
        raise NotImplementedError(
            "An optimized session has no partial runs. Set ESTIMATOR_KIT_FAST=0 for them."
        )

    @override
    def close(self) -> None:
        if self._runtime and not self._closed:
            if self._request.keep:
                self._request.keep(self._runtime)
            else:
                self._runtime.session.close()
        super().close()


class SessionWithKernels(OptimizedSession):
    """A back end's session, in which every op of the graph gets the kernel that suits it.

    Its errors keep the runtime's message, as those of a `graphs.PlainErrorSession` do.
    """

    _rewrites = rewriting.KERNELS

    def __init__(self, graph: tf.Graph, config: Any) -> None:
        super().__init__(graph=graph, config=config)
        ops = graph.get_operations()
        needed = {source for op in ops for source in graphs.sources(op)}
        self._join(Request(graph, [op.name for op in ops if op not in needed]))

    @override
    def _do_call(self, fn: Any, *args: Any) -> Any:
        return _with_the_users_names(fn, *args)


def _with_the_users_names(function: Any, *args: Any) -> Any:
    """Calls the function. An error of one of our ops names the user's op that it stands for."""
    try:
        return function(*args)
    except tf.errors.OpError as error:
        raise type(error)(None, None, _NEW_NAME.sub(r"\1", error.message)) from None
