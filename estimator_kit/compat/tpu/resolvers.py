"""Answers, for our addresses, all that a script does to find and start a TPU."""

import os
import sys
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu import addresses
from estimator_kit.topology import address_syntax

_VARIABLES = ("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TPU_NAME")
"""Where TPUClusterResolver looks, in order, when it is given no address."""

_Resolver = tf.distribute.cluster_resolver.TPUClusterResolver
_NEW_RESOLVER = Patch(
    "tensorflow:distribute.cluster_resolver.TPUClusterResolver.__new__",
    Scope.BACKEND,
    "Picks a subclass for our addresses, which asks no cloud service",
)
_SYSTEM = Patch(
    "python.tpu.tpu_strategy_util:initialize_tpu_system_impl,shutdown_tpu_system_impl",
    Scope.BACKEND,
    "Goes through a session, as eager execution has no TPU of ours",
)
_CONNECT = [
    Patch(target, Scope.BACKEND, "There is no remote worker to connect to")
    for target in (
        "python.eager.remote:connect_to_cluster",
        "tensorflow:config.experimental_connect_to_cluster",
        "tensorflow:compat.v1.config.experimental_connect_to_cluster",
        "tensorflow:compat.v2.config.experimental_connect_to_cluster",
    )
]
_CLIENTS = [
    Patch(f"{module}:Client.__new__", Scope.BACKEND, "Stands in for a healthy Cloud TPU's client")
    for module in ("python.tpu.client.client", "cloud_tpu_client.client")
]


def resolve_backend_addresses() -> None:
    """Patches resolvers, clients and the calls that connect to a TPU, for good."""
    _NEW_RESOLVER.set(staticmethod(_new_resolver))
    _SYSTEM.wrap(_through_a_session)
    for patch in _CONNECT:
        patch.wrap(_connect)
    for patch in _CLIENTS:
        patch.on_import(lambda patch=patch: patch.set(staticmethod(_new_client)))  # type: ignore[misc]


def _asked_for(tpu: Any) -> Any:
    """Returns the TPU that a resolver would use: the given one, or else the environment's."""
    if isinstance(tpu, list) and len(tpu) == 1:
        tpu = tpu[0]
    return tpu or next((os.environ[name] for name in _VARIABLES if name in os.environ), None)


class _Workers(tf.train.ClusterSpec):
    def __bool__(self) -> bool:
        """Is always false, as Estimator must not take workers without servers for its cluster."""
        return False


class _BackendResolver(_Resolver):  # type: ignore[misc,valid-type]
    """The TPUClusterResolver of an address that a back end serves."""

    def __init__(
        self,
        tpu: Any = None,
        zone: Any = None,
        project: Any = None,
        job_name: str = "worker",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        # "local" is the one address for which the base class asks no cloud service.
        super().__init__("local", job_name=job_name)
        asked = tf.compat.as_str(_asked_for(tpu) or "local")
        self.backend_address = addresses.destination(asked)
        self._has_workers = address_syntax.kind(asked) in ("grpc", "name")

    @override
    def master(self, task_type: Any = None, task_id: Any = None, rpc_layer: Any = None) -> Any:
        return self.backend_address

    @override
    def cluster_spec(self) -> Any:
        """Lists stand-in workers for a script that asked for a remote TPU, and may count them."""
        backend = addresses.backend_for(self.backend_address) if self._has_workers else None
        if backend is None:
            return _Workers({})
        workers = [address_syntax.stand_in_worker(host) for host in range(backend.hosts)]
        return _Workers({self.task_type: workers})

    @override
    def get_tpu_system_metadata(self) -> Any:
        # In eager mode the base class would describe this process's own devices.
        with tf.Graph().as_default():
            return super().get_tpu_system_metadata()

    @override
    def num_accelerators(self, *args: Any, **kwargs: Any) -> dict[str, int]:
        return {"TPU": self.get_tpu_system_metadata().num_of_cores_per_host}


class _HealthyClient:
    """Answers the methods of a Cloud TPU's client as a healthy TPU would."""

    def __init__(self, name: str) -> None:
        self._answers = {
            "api_available": False,
            "configure_tpu_version": None,
            "health": "HEALTHY",
            "name": name,
            "network_endpoints": [{"ipAddress": "127.0.0.1", "port": 8470}],
            "recoverable": True,
            "runtime_version": sys.modules["tensorflow"].__version__,
            "state": "READY",
            "symptoms": None,
            "wait_for_healthy": None,
        }

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._answers:
            raise AttributeError(f"The client of a TPU that is not in the cloud has no {name}.")
        return lambda *args, **kwargs: self._answers[name]


def _new_resolver(cls: type, tpu: Any = None, *args: Any, **kwargs: Any) -> Any:
    ours = cls is _Resolver and addresses.destination(_asked_for(tpu))
    return object.__new__(_BackendResolver if ours else cls)


def _new_client(cls: type, tpu: Any = None, *args: Any, **kwargs: Any) -> Any:
    address = addresses.destination(_asked_for(tpu))
    return _HealthyClient(address) if address else object.__new__(cls)


def _through_a_session(act: Any, resolver: Any, cls: type) -> Any:
    """Starts or shuts down a back end's TPU in graph mode, and any other as ever."""
    if resolver is None and addresses.destination(_asked_for(None)):
        resolver = cls()
    if not isinstance(resolver, _BackendResolver):
        return act(resolver, cls)
    with tf.Graph().as_default():
        return act(resolver, cls)


def _connect(connect: Any, cluster_spec_or_resolver: Any, *args: Any, **kwargs: Any) -> None:
    """Connects as ever, unless the cluster stands for a back end's TPU."""
    cluster = cluster_spec_or_resolver
    if isinstance(cluster, tf.train.ClusterSpec):
        tasks = [task for job in cluster.jobs for task in cluster.job_tasks(job)]
        urls = [task if "://" in task else f"grpc://{task}" for task in tasks]
        # An empty cluster is ours if the empty address is.
        is_ours = all(addresses.destination(url) for url in urls or [""])
    else:
        is_ours = isinstance(cluster, _BackendResolver)
    if not is_ours:
        connect(cluster, *args, **kwargs)
