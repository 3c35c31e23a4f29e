"""Hands the runs of a session on one of our addresses to a back end.

TensorFlow has no Python hook for a new kind of target. So such a session joins a subclass of its
own class as it starts. Replacing `Session` would miss code that imported or extended it earlier.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import session as session_lib
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu import addresses
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.op_types import belongs_to_tpu

_v1 = tf.compat.v1

_START = Patch(
    "python.client.session:BaseSession.__init__",
    Scope.BACKEND,
    "Picks a subclass for our addresses, as TensorFlow has no hook for a new kind of target",
)
_RESET = Patch(
    "python.client.session:Session.reset",
    Scope.BACKEND,
    "Does nothing on our addresses, where no state outlives a session",
)


def route_to_backends() -> None:
    """Patches the making and resetting of sessions, for good."""
    _START.wrap(_start)
    _RESET.set(staticmethod(functools.partial(_reset, _v1.Session.reset)))


def _start(
    construct: Any, session: Any, target: Any = "", graph: Any = None, config: Any = None
) -> None:
    session._session = None  # Its destructor looks, also after a bad address.
    is_a_backends_own = isinstance(session, graphs.PlainErrorSession)
    address = None if is_a_backends_own else addresses.destination(target)
    backend = addresses.backend_for(address)
    construct(session, "" if backend else target, graph, config)
    if backend:
        session.__class__ = _with_backend(session.__class__)
        session._join(backend, address, tf.compat.as_bytes(target or ""))


def _reset(reset: Any, target: Any, containers: Any = None, config: Any = None) -> None:
    if not (target and addresses.destination(target)):
        reset(target, containers, config)


@functools.cache
def _with_backend(cls: type) -> type:
    return cls if issubclass(cls, BackendSession) else type(cls.__name__, (cls, BackendSession), {})


class BackendSession(session_lib.BaseSession):
    """A session whose runs go to a back end's executor.

    With an empty target it is a TPU host's own session, and a stock one until its graph needs the
    TPU. The base class handles fetch structures and feeds.
    """

    def _join(self, backend: addresses.Backend, address: str, target: bytes) -> None:
        self._backend, self._address, self._target = backend, address, target
        self._is_local = target in (b"", b"local")
        self._executor = None if self._is_local else backend.open(self.graph, self._config)
        self._move_lock = threading.Lock()
        self._seen_version = self._seen_ops = self._seen_functions = 0

    def _on_the_tpu(self) -> addresses.Executor | None:
        """Returns the executor, or None for as long as the graph has no TPU op."""
        if self._executor is None and self._seen_version != self.graph.version:
            with self._move_lock:
                version = self.graph.version
                if self._executor is None and not self._closed and self._has_new_tpu_ops():
                    self._move_to_the_tpu()
                self._seen_version = version
        return self._executor

    def _has_new_tpu_ops(self) -> bool:
        ops = self.graph.get_operations()[self._seen_ops :]
        functions = list(self.graph._functions.values())[self._seen_functions :]
        self._seen_ops += len(ops)
        self._seen_functions += len(functions)
        inner = (node.op for each in functions for node in each.cached_definition.node_def)
        if any("device:TPU" in op.device or belongs_to_tpu(op.type) for op in ops):
            return True
        return any(map(belongs_to_tpu, inner))

    def _move_to_the_tpu(self) -> None:
        """Opens the executor, and gives it the values that earlier runs have set."""
        executor = self._backend.open(self.graph, self._config)
        if self._seen_version:  # Otherwise nothing has run yet.
            variables = self.graph.get_collection(_v1.GraphKeys.GLOBAL_VARIABLES)
            variables += self.graph.get_collection(_v1.GraphKeys.LOCAL_VARIABLES)
            for variable in variables:
                value = self._value_so_far(variable)
                if value is not None:
                    setter = variable.initializer
                    feeds = {setter.inputs[1].name: value}
                    executor.run(addresses.RunRequest((), (setter.name,), feeds, None, None))
        self._executor = executor

    def _value_so_far(self, variable: Any) -> Any:
        """Returns a variable's value in the stock session, or None if it has none.

        Unlike `run`, a callable does not add the graph's new ops, which the CPU lacks.
        """
        options = config_pb2.CallableOptions(fetch=[self.graph.as_graph_element(variable).name])
        try:
            return self._Callable(self, options)()[0]
        except tf.errors.OpError:  # It has no value yet.
            return None

    @override
    def list_devices(self) -> list[Any]:
        jobs = [job.name for job in self._config.cluster_def.job if job.name != "coordinator"]
        per_host = [("TPU_SYSTEM", 0)]
        per_host += [("TPU", core) for core in range(self._backend.cores_per_host)]
        if self._is_local and self._backend.hosts == 1:
            job, devices = "localhost", super().list_devices()
        else:
            job, devices = next(iter(jobs), "tpu_worker"), []
            per_host.insert(0, ("CPU", 0))
        for host in range(self._backend.hosts):
            for kind, index in per_host:
                name = f"/job:{job}/replica:0/task:{host}/device:{kind}:{index}"
                devices.append(session_lib._DeviceAttributes(name, kind, 0, 0))
        return devices

    @override
    def make_callable(
        self, fetches: Any, feed_list: Any = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        # With a feed list, even an empty one, the callable goes through `run`.
        return super().make_callable(fetches, feed_list or [], accept_options)

    @override
    def _make_callable_from_options(self, options: Any) -> Callable[..., Any]:
        """Returns a callable that goes through `run` once on the TPU. Keras runs functions so."""
        stock = None if self._on_the_tpu() else super()._make_callable_from_options(options)
        fetches, targets = list(options.fetch), list(options.target)

        def call(*values: Any, run_metadata: Any = None) -> Any:
            if stock and not self._on_the_tpu():
                return stock(*values, run_metadata=run_metadata)
            feeds = dict(zip(options.feed, values, strict=True))
            if connections := options.tensor_connection:
                fed = self.run([each.from_tensor for each in connections])
                feeds |= {x.to_tensor: value for x, value in zip(connections, fed, strict=True)}
            return self.run((fetches, targets), feeds, None, run_metadata)[0]

        return call

    @override
    def close(self) -> None:
        # The base class stays open, so that the executor decides what a late run is told.
        if self._executor:
            self._executor.close()
        else:
            super().close()

    @override
    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if not self._on_the_tpu():
            return super().run(fetches, feed_dict, options, run_metadata)
        # The base class would turn the two protos into C buffers on their way to `_do_run`.
        return self._run(None, fetches, feed_dict, options, run_metadata)

    @override
    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, run_metadata: Any
    ) -> list[Any]:
        if self._executor is None:
            return super()._do_run(handle, targets, fetches, feeds, options, run_metadata)
        request = addresses.RunRequest(
            fetches=tuple(tensor.name for tensor in fetches),
            targets=tuple(op.name for op in targets),
            feeds={reference.deref().name: value for reference, value in feeds.items()},
            options=options,
            run_metadata=run_metadata,
        )
        # `_do_call` adds the lines where the user made the failing op.
        return self._do_call(self._executor.run, request)

    def prepared(self, fetches: Any) -> Callable[[], object]:
        """Returns a call that runs these fetches of a TPU graph, and looks them up only once."""
        executor = self._on_the_tpu()
        assert executor is not None
        handler = session_lib._FetchHandler(self.graph, fetches, {})
        request = addresses.RunRequest(
            fetches=tuple(tensor.name for tensor in handler.fetches()),
            targets=tuple(op.name for op in handler.targets()),
            feeds={},
            options=None,
            run_metadata=None,
        )
        return functools.partial(self._do_call, executor.prepare(request))

    @override
    def _extend_graph(self) -> None:
        if self._on_the_tpu():
            raise UsageError(f"{self._address} has no partial runs. Use Session.run.")
        super()._extend_graph()
