"""Lets a back end own TPU addresses such as `virtual://8`.

TensorFlow has no Python hook for a new kind of session target. So `Session` and
`TPUClusterResolver` get a `__new__` that picks a subclass for a registered scheme, and leaves
every other instance as it was. Replacing the classes would miss code that imported them earlier.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import tensorflow as tf
from tensorflow.python.client import session as session_lib

from estimator_kit.compat import graphs
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract import UsageError

ADDRESS_VARIABLES = ("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")
"""Where TPUClusterResolver looks, in order, when it is given no address."""

_Session = tf.compat.v1.Session
_Resolver = tf.distribute.cluster_resolver.TPUClusterResolver
_NEW_SESSION = Patch(
    "python.client.session:Session.__new__",
    Scope.BACKEND,
    "Picks a subclass for our addresses, as TensorFlow has no hook for a new kind of target",
)
_NEW_RESOLVER = Patch(
    "tensorflow:distribute.cluster_resolver.TPUClusterResolver.__new__",
    Scope.BACKEND,
    "Picks a subclass for our addresses, which asks no cloud service",
)
_VALIDATION = Patch(
    "estimator.tpu.tpu_context:_InternalTPUContext._validate_tpu_configuration",
    Scope.BACKEND,
    "Refuses embeddings and model parallelism by name, before they fail obscurely",
)
_BUILD = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator._call_model_fn",
    Scope.BACKEND,
    "Builds with control flow v2 for `pjrt://`",
)
_OUTFEED = Patch(
    "estimator.tpu.tpu_estimator:TPUInfeedOutfeedSessionHook._run_outfeed",
    Scope.BACKEND,
    "Reads through a prepared call, as `Session.run` takes longer than a small step",
)


class RunRequest(NamedTuple):
    """One `Session.run`, with its tensors and ops given by name."""

    fetches: tuple[str, ...]
    targets: tuple[str, ...]
    feeds: Mapping[str, Any]
    options: Any
    run_metadata: Any


class Executor(Protocol):
    """Runs one graph in place of a session."""

    def run(self, request: RunRequest) -> list[Any]:
        """Returns the values of the fetches. Several threads call this at once."""

    def prepare(self, request: RunRequest) -> Callable[[], object]:
        """For a host's request without feeds, which is about to run in every step."""

    def close(self) -> None: ...


class Backend(Protocol):
    """The TPU behind one address."""

    @property
    def needs_control_flow_v2(self) -> bool: ...

    @property
    def hosts(self) -> int: ...

    @property
    def cores_per_host(self) -> int: ...

    def open(self, graph: tf.Graph, config: Any) -> Executor: ...


_backends: dict[str, Callable[[str], Backend]] = {}


def register(scheme: str, backend_for_address: Callable[[str], Backend]) -> None:
    _backends[scheme] = backend_for_address
    _NEW_SESSION.set(staticmethod(_new_session))
    _NEW_RESOLVER.set(staticmethod(_new_resolver))
    _VALIDATION.wrap(_validate_for_backend)
    _BUILD.wrap(_build_for_backend)
    _OUTFEED.wrap(_read_the_outfeed)


def backend_for(address: Any) -> Backend | None:
    if not isinstance(address, str | bytes):
        return None
    address = tf.compat.as_str(address)
    scheme, separator, _ = address.partition("://")
    return _backends[scheme](address) if separator and scheme in _backends else None


def address_from_environment() -> str | None:
    return next((os.environ[name] for name in ADDRESS_VARIABLES if name in os.environ), None)


class _BackendSession(_Session):  # type: ignore[misc,valid-type]
    _executor: Executor | None = None

    def __init__(self, target: str = "", graph: tf.Graph = None, config: Any = None) -> None:
        # The base class handles fetch structures and feeds. Its own session never runs anything.
        super().__init__("", graph, config)
        backend = backend_for(target)
        assert backend is not None
        self._target = tf.compat.as_bytes(target)
        self._backend = backend
        self._executor = backend.open(self.graph, self._config)

    def list_devices(self) -> list[Any]:
        per_host = [("CPU", 0), ("TPU_SYSTEM", 0)]
        per_host += [("TPU", core) for core in range(self._backend.cores_per_host)]
        return [
            session_lib._DeviceAttributes(
                f"/job:tpu_worker/replica:0/task:{host}/device:{kind}:{index}", kind, 0, 0
            )
            for host in range(self._backend.hosts)
            for kind, index in per_host
        ]

    def make_callable(
        self, fetches: Any, feed_list: Any = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        # With a feed list, even an empty one, the callable goes through `run`.
        return super().make_callable(fetches, feed_list or [], accept_options)

    def close(self) -> None:
        # The base class stays open, so that the executor decides what a late run is told.
        if self._executor is not None:
            self._executor.close()

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        # The base class would turn the two protos into C buffers on their way to `_do_run`.
        return self._run(None, fetches, feed_dict, options, run_metadata)

    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, run_metadata: Any
    ) -> list[Any]:
        assert self._executor is not None
        request = RunRequest(
            fetches=tuple(tensor.name for tensor in fetches),
            targets=tuple(op.name for op in targets),
            feeds={reference.deref().name: value for reference, value in feeds.items()},
            options=options,
            run_metadata=run_metadata,
        )
        # `_do_call` adds the lines where the user made the failing op.
        return self._do_call(self._executor.run, request)

    def _prepared(self, fetches: Any) -> Callable[[], object]:
        assert self._executor is not None
        handler = session_lib._FetchHandler(self.graph, fetches, {})
        names = (tuple(x.name for x in each) for each in (handler.fetches(), handler.targets()))
        request = RunRequest(next(names), next(names), {}, None, None)
        return functools.partial(self._do_call, self._executor.prepare(request))

    def _extend_graph(self) -> None:
        raise UsageError(f"{self._target.decode()} has no partial runs. Use Session.run.")


class _BackendResolver(_Resolver):  # type: ignore[misc,valid-type]
    def __init__(self, tpu: Any = None, *args: Any, **kwargs: Any) -> None:
        # "local" is the one address for which the base class asks no cloud service.
        super().__init__("local")
        self._address = tf.compat.as_str(_resolver_address(tpu))

    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> str:
        return self._address

    def get_tpu_system_metadata(self) -> Any:
        # In eager mode the base class would describe this process's own devices.
        with tf.Graph().as_default():
            return super().get_tpu_system_metadata()

    def num_accelerators(self, *args: Any, **kwargs: Any) -> dict[str, int]:
        return {"TPU": self.get_tpu_system_metadata().num_of_cores_per_host}


def _resolver_address(tpu: Any) -> Any:
    if isinstance(tpu, list) and len(tpu) == 1:
        tpu = tpu[0]
    return tpu or address_from_environment()


def _new_session(cls: type, target: Any = "", *args: Any, **kwargs: Any) -> Any:
    return object.__new__(_BackendSession if cls is _Session and backend_for(target) else cls)


def _new_resolver(cls: type, tpu: Any = None, *args: Any, **kwargs: Any) -> Any:
    ours = cls is _Resolver and backend_for(_resolver_address(tpu))
    return object.__new__(_BackendResolver if ours else cls)


class _PreparedSession:
    """Runs one set of fetches again and again, and looks them up only once."""

    def __init__(self, session: _BackendSession) -> None:
        self._session = session
        self._call: Any = None

    def run(self, fetches: Any) -> None:
        if fetches:  # Prediction gives the outfeed's thread none, and reads the outfeed itself.
            self._call = self._call or self._session._prepared(fetches)
            self._call()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


def _read_the_outfeed(read: Any, hook: Any, queue: Any, session: Any) -> None:
    read(
        hook, queue, _PreparedSession(session) if isinstance(session, _BackendSession) else session
    )


def _build_for_backend(
    build: Any, estimator: Any, features: Any, labels: Any, mode: str, config: Any
) -> Any:
    master = config.evaluation_master if mode == "eval" else config.master
    # Only a graph for the TPU has an input_fn in the place of its features.
    backend = backend_for(master) if callable(features) else None
    needs_v2 = backend and backend.needs_control_flow_v2
    with graphs.control_flow_v2() if needs_v2 else contextlib.nullcontext():
        return build(estimator, features, labels, mode, config)


def _validate_for_backend(validate: Any, context: Any) -> None:
    address = context._get_master_address()
    if backend_for(address):
        if context._embedding_config_spec is not None:
            raise no_embeddings(address, "embedding_config_spec")
        if (cores := context.config.tpu_config.num_cores_per_replica or 1) > 1:
            raise no_model_parallelism(address, cores)
    validate(context)


def no_embeddings(address: str, evidence: str) -> UsageError:
    return UsageError(
        f"{address} cannot run TPU embeddings ({evidence}). "
        "Use tf.nn.embedding_lookup on an ordinary variable."
    )


def no_model_parallelism(address: str, cores: int) -> UsageError:
    return UsageError(
        f"{address} cannot run model parallelism (num_cores_per_replica={cores}). "
        "Leave num_cores_per_replica and input_partition_dims unset."
    )
