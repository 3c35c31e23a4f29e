"""Keeps the servers of a cluster that names only loopback addresses on loopback.

TensorFlow opens a server's port on every interface, whatever the cluster says, and the server runs
any graph that it is sent.
"""

import ctypes
import threading
from concurrent import futures
from typing import Any

import tensorflow as tf
from tensorflow.python import _pywrap_tfe
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import errors_impl

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import Lost, UsageError
from estimator_kit.topology import environment, loopback, open_ports

_LISTEN_EVERYWHERE = "ESTIMATOR_KIT_LISTEN_EVERYWHERE"
_LOOK_SECONDS = 0.005

_NEW_SERVER = Patch(
    "python.client.pywrap_tf_session:TF_NewServer",
    Scope.INSTALL,
    "Ties a server's port to loopback before it starts, if its cluster names only loopback",
)
_EAGER_WORKER = Patch(
    "python.pywrap_tfe:TFE_EnableCollectiveOps",
    Scope.INSTALL,
    "Ties an eager worker's port to loopback while it waits for a cluster that names only loopback",
)
_EAGER_CLIENT = Patch(
    "python.pywrap_tfe:TFE_ContextSetServerDef,TFE_ContextSetServerDefWithTimeoutAndRetries",
    Scope.INSTALL,
    "Ties an eager client's port to loopback, if its cluster names only loopback",
)
_NCCL = Patch(
    "$NCCL_SOCKET_IFNAME",
    Scope.INSTALL,
    "Keeps the collectives of GPUs on loopback, in a cluster or pod that names only loopback",
    on_demand=True,
)


def keep_local_clusters_on_loopback() -> None:
    """Ties each later server of this process to loopback, if its cluster names only loopback."""
    _NEW_SERVER.wrap(_make_server)
    _EAGER_WORKER.wrap(_start_eager_worker)
    _EAGER_CLIENT.wrap(_start_eager_client)


def keep_nccl_on_loopback() -> None:
    """Has NCCL, which would prefer any other interface, listen on loopback."""
    _NCCL.set("lo")


def _make_server(make: Any, serialized: bytes) -> Any:
    """Makes a server and ties its port. The port is open by then, but answers nothing yet."""
    server = make(serialized)
    definition = tf.train.ServerDef.FromString(serialized)
    if _belongs_on_loopback(definition):
        target = tf.compat.as_str(pywrap_tf_session.TF_ServerTarget(server))
        _confine(_port_in(target), definition)
    return server


def _start_eager_client(
    start: Any, context: Any, seconds: int, serialized: bytes, *more: Any
) -> None:
    """Starts the server of an eager client, and then ties its port."""
    start(context, seconds, serialized, *more)
    definition = tf.train.ServerDef.FromString(serialized)
    if _belongs_on_loopback(definition):
        _confine(_own_port(definition), definition)


def _start_eager_worker(start: Any, context: Any, serialized: bytes) -> None:
    """Starts an eager worker, and ties its port from another thread.

    TensorFlow's one call opens the port, starts the server and waits for the other tasks.
    """
    definition = tf.train.ServerDef.FromString(serialized)
    if not _belongs_on_loopback(definition):
        start(context, serialized)
        return
    port, has_returned = _own_port(definition), threading.Event()

    def tie_once_open() -> None:
        while not has_returned.wait(_LOOK_SECONDS):
            if open_ports.tie_to_loopback(port):
                return

    with futures.ThreadPoolExecutor(1) as pool:
        pool.submit(tie_once_open)  # `_confine` reports what it cannot do.
        try:
            _enable_collectives_without_the_gil(context, serialized)
        finally:
            has_returned.set()
    _confine(port, definition)


def _enable_collectives_without_the_gil(context: Any, serialized: bytes) -> None:
    """Calls TensorFlow's C function. Its Python binding would hold up all threads as it waits."""
    library = ctypes.CDLL(_pywrap_tfe.__file__)
    library.TF_NewStatus.restype, library.TF_Message.restype = ctypes.c_void_p, ctypes.c_char_p
    handle = _pointer_in(context)
    status = ctypes.c_void_p(library.TF_NewStatus())
    library.TFE_EnableCollectiveOps(handle, serialized, ctypes.c_size_t(len(serialized)), status)
    code, message = library.TF_GetCode(status), library.TF_Message(status).decode()
    library.TF_DeleteStatus(status)
    if code:
        raise errors_impl.exception_type_from_error_code(code)(None, None, message)


def _pointer_in(capsule: Any) -> ctypes.c_void_p:
    """Returns the C pointer that a Python capsule holds."""
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return ctypes.c_void_p(pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name))


def _belongs_on_loopback(definition: Any) -> bool:
    if environment.text(_LISTEN_EVERYWHERE) == "1":
        return False
    return loopback.are_all_loopback(_addresses_in(definition))


def _addresses_in(definition: Any) -> list[str]:
    return [address for job in definition.cluster.job for address in job.tasks.values()]


def _own_port(definition: Any) -> int:
    cluster = tf.train.ClusterSpec(definition.cluster)
    address = cluster.task_address(definition.job_name, definition.task_index)
    return definition.port or _port_in(address)


def _port_in(address: str) -> int:
    return int(address.rpartition(":")[2])


def _confine(port: int, definition: Any) -> None:
    """Ties an open port to loopback, and makes sure that nobody else has got in before."""
    if len(_addresses_in(definition)) > 1:
        keep_nccl_on_loopback()
    try:
        is_tied = open_ports.tie_to_loopback(port)
    except OSError as error:
        raise _cannot_confine(port, str(error)) from None
    if not is_tied:
        raise _cannot_confine(port, "it does not list the port")
    if strangers := open_ports.outside_peers(port):
        raise Lost(
            f"The cluster names only loopback, but {strangers[0]} connected to port {port} in the "
            "moment that it opened. Run the same command again, or choose another port."
        )


def _cannot_confine(port: int, cause: str) -> UsageError:
    return UsageError(
        f"The cluster names only loopback, but this system cannot keep port {port} there "
        f"({cause}), and anyone who reaches it could run code. That needs Linux 5.7 or later. "
        f"On a network that you trust, set {_LISTEN_EVERYWHERE}=1."
    )
