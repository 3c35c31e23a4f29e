"""Lets a 1.x script's first Session make the GPU devices, so that its `gpu_options` hold.

Whoever makes the devices first fixes their numbering, `allow_growth` and the memory fraction for
the process. In 1.15 that was the Session. Today the eager context comes before it, as it starts for
any function in a graph, such as that of a Dataset's `map`, and for a Saver.
"""

import contextlib
import copy
import threading
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context

from estimator_kit.compat.patches import Patch, Scope

_FUNCTIONS = Patch(
    "python.eager.context:Context.add_c_function,add_function_def,get_c_function,get_function_def,"
    "get_graph_debug_info,has_function,is_custom_device,remove_function",
    Scope.TF1,
    "Use a context without GPUs, until something needs the eager context itself",
)
_START = Patch(
    "python.eager.context:Context.ensure_initialized",
    Scope.TF1,
    "Takes over the functions that were kept for it",
)
_SCOPE = Patch(
    "python.eager.context:Context.function_scope_id",
    Scope.TF1,
    "Stays the same at that start, as the references to functions are counted by it",
)
_SESSION = Patch(
    "python.client.session:BaseSession.__init__", Scope.TF1, "Notes the first `gpu_options`"
)
_SERVER = Patch(
    "python.training.server_lib:Server.__init__", Scope.TF1, "Notes the first `gpu_options`"
)
_GPU_OPTIONS = Patch(
    "python.eager.context:Context._compute_gpu_options",
    Scope.TF1,
    "Gives the first Session's to all that follows, as a GPU cannot have two numbers",
)

_first_configs: list[Any] = []
_moving = threading.RLock()


class _Shelf:
    """A context without GPUs. It has what a `Context`'s methods for functions need of `self`."""

    def __init__(self) -> None:
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        options = pywrap_tfe.TFE_NewContextOptions()
        pywrap_tfe.TFE_ContextOptionsSetConfig(options, config.SerializeToString())
        self._handle = pywrap_tfe.TFE_NewContext(options)
        pywrap_tfe.TFE_DeleteContextOptions(options)

    def ensure_initialized(self) -> None:
        """Does nothing, as it has started already."""


def restore() -> None:
    """Puts off the start of the eager context, and has it agree with the first Session."""
    _FUNCTIONS.wrap(_on_the_shelf_until_started)
    _START.wrap(_start_with_the_functions)
    _SCOPE.set(property(lambda own: vars(own).get("_scope_id", id(own._context_handle))))
    _SESSION.wrap(_make_a_session)
    _SERVER.wrap(_make_a_server)
    _GPU_OPTIONS.wrap(_first_gpu_options)


def has_made_the_gpus() -> bool:
    """Returns whether a Session or a Server has taken the GPUs before the eager context."""
    return bool(_first_configs)


def _on_the_shelf_until_started(method: Any, runtime: Any, *args: Any, **kwargs: Any) -> Any:
    with _moving:
        if not runtime._initialized and "_shelf" not in vars(runtime):
            runtime._shelf, runtime._scope_id = _Shelf(), id(runtime)
        return method(vars(runtime).get("_shelf", runtime), *args, **kwargs)


def _start_with_the_functions(start: Any, runtime: Any) -> None:
    if runtime._initialized:
        return
    with _moving:
        start(runtime)
        if (shelf := vars(runtime).get("_shelf")) is None:
            return
        for name in context.Context.list_function_names(shelf):
            # The garbage collector may have taken it off the shelf since.
            with contextlib.suppress(tf.errors.NotFoundError):
                serialized = runtime.get_function_def(name).SerializeToString()
                pywrap_tfe.TFE_ContextAddFunctionDef(runtime._handle, serialized, len(serialized))
        del runtime._shelf


def _make_a_session(
    construct: Any, session: Any, target: str = "", graph: Any = None, config: Any = None
) -> None:
    construct(session, target, graph, config)
    if not target:
        _note(config or tf.compat.v1.ConfigProto())


def _make_a_server(construct: Any, server: Any, *args: Any, **kwargs: Any) -> None:
    construct(server, *args, **kwargs)
    _note(server.server_def.default_session_config)


def _note(config: Any) -> None:
    is_first = not (_first_configs or context.context()._initialized)
    if is_first and config.device_count.get("GPU", 1) > 0:
        _first_configs.append(copy.deepcopy(config))


def _first_gpu_options(compute: Any, runtime: Any) -> Any:
    if _first_configs and _first_configs[0].HasField("gpu_options"):
        return _first_configs[0].gpu_options
    return compute(runtime)
