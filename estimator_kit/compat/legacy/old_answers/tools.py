"""Gives the tools beside TensorFlow's API their old arguments: `python.tools`, tfdbg, TensorBoard.

Few scripts import them, so each patch waits for its module.
"""

import functools
import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.old_answers.signatures import Function, OldArguments
from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_DEBUG = "python.debug.wrappers"
_FILTERS = {
    f"{subject}_regex_whitelist": f"{subject}_regex_allowlist"
    for subject in ("node_name", "op_type", "tensor_dtype")
}
_RENAMED = {
    "python.tools.freeze_graph:freeze_graph,freeze_graph_with_def_protos": {
        "variable_names_blacklist": "variable_names_denylist"
    },
    "python.debug.lib.debug_utils:watch_graph": _FILTERS,
    f"{_DEBUG}.framework:WatchOptions.__init__": _FILTERS,
}
_LOGGED_THEIR_USE = (
    "dumping_wrapper:DumpingDebugWrapperSession",
    "grpc_wrapper:GrpcDebugWrapperSession",
    "grpc_wrapper:TensorBoardDebugWrapperSession",
    "hooks:DumpingDebugHook",
    "hooks:GrpcDebugHook",
    "hooks:TensorBoardDebugHook",
    "local_cli_wrapper:LocalCLIDebugWrapperSession",
)
_SUMMARIES = Patch(
    "builtins:__import__",
    Scope.TF1,
    "`tensorboard.summary` had the functions that are now in its `v1`",
    is_applied=lambda: redirect.has_resolver("tensorboard", redirect.LEGACY),
)


def _without_log_usage(initialize: Function, *args: Any, **kwargs: Any) -> None:
    kwargs.pop("log_usage", None)
    initialize(*args, **kwargs)


def _import_frozen_graph(
    today: Function, model_dir: str, log_dir: str, tag_set: str | None = None
) -> None:
    if tag_set is not None:
        return today(model_dir, log_dir, tag_set)
    with tf.Graph().as_default() as graph, tf.io.gfile.GFile(model_dir, "rb") as file:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()))
        tf.compat.v1.summary.FileWriter(log_dir, graph).close()
    return None


def _scan(
    today: Function, meta_graph_def: Any, op_denylist: Any = ("WriteFile", "ReadFile")
) -> Any:
    return today(meta_graph_def, set(op_denylist))


def _visualize(today: Function, *args: Any, **kwargs: Any) -> None:
    writer = [kwargs.pop("summary_writer")] if "summary_writer" in kwargs else []
    today(*writer, *args, **kwargs)


def _declare(target: str, reason: str, function: Function) -> None:
    """Declares that `function` is to wrap a target."""
    _wrappers[Patch(target, Scope.LEGACY, reason, on_demand=True)] = function


_wrappers: dict[Patch, Function] = {}
for _target, _keywords in _RENAMED.items():
    _old = OldArguments(keywords=_keywords)
    _declare(_target, f"Once, {_old.reason}", _old.__call__)
for _name in _LOGGED_THEIR_USE:
    _declare(f"{_DEBUG}.{_name}.__init__", "It took `log_usage`", _without_log_usage)
_declare(
    "python.tools.import_pb_to_tensorboard:import_to_tensorboard",
    "Without a `tag_set`, it read a frozen graph",
    _import_frozen_graph,
)
_declare("python.tools.saved_model_cli:scan_meta_graph_def", "It needed no list of ops", _scan)
_declare(
    "tensorboard.plugins.projector:visualize_embeddings",
    "`logdir` was `summary_writer`",
    _visualize,
)


def restore() -> None:
    """Has each tool take its old arguments, once it is imported."""
    for patch, function in _wrappers.items():
        patch.on_import(functools.partial(patch.wrap, function))


def restore_for_tensorflow_1() -> None:
    """Gives 1.x code the summaries of TensorBoard 1.x."""
    redirect.register("tensorboard", _import_tensorboard)


def _import_tensorboard(name: str, wanted: Sequence[str]) -> ModuleType:
    real = redirect.import_plainly(name, wanted)
    if name == "tensorboard":
        return _tensorboard()
    return _tensorboard().summary if name == "tensorboard.summary" else real


@functools.cache
def _tensorboard() -> ModuleType:
    """Returns a view of the package, whose `summary` has the names of `summary.v1` first."""
    summary, v1 = (importlib.import_module(f"tensorboard.summary{x}") for x in ("", ".v1"))
    old_summary = View("tensorboard.summary", v1, summary)
    return View("tensorboard", importlib.import_module("tensorboard"), summary=old_summary)
