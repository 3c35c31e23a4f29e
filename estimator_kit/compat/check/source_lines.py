"""Marks each op with the line of the user's code that made it.

An op's own traceback is lost when a graph is copied, inlined or lowered. An attribute is not.
"""

import contextlib
import functools
import inspect
import linecache
import pathlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.util import tf_stack

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.patches import Patch, Scope

ATTR, LOSS_ATTR = "_origin", "_origin_of_loss"

_LIBRARIES = {
    "absl", "estimator_kit", "jax", "keras", "tensorflow", "tensorflow_estimator", "tf_keras",
    "tf_slim", *sys.stdlib_module_names,
}  # fmt: skip
_own_packages: set[str] = set()
_AUTOGRAPH = "__autograph_generated"
_CREATE_OP = Patch(
    "tensorflow:Graph._create_op_internal",
    Scope.CHECK,
    "Marks each op with the user's line, as a traceback does not survive lowering",
)


class Origin(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int


@contextlib.contextmanager
def marking_ops() -> Iterator[None]:
    """Marks each op that is made within the block.

    The callers of the block are never its origin.
    """
    create = tf.Graph._create_op_internal
    outside = set(_frames(sys._getframe()))

    def marked(graph: tf.Graph, *args: Any, **kwargs: Any) -> tf.Operation:
        op = create(graph, *args, **kwargs)
        forward = graph._default_original_op  # Set while its gradient is built.
        inherited = None if forward is None else origin_of_op(forward)
        origin = inherited or _origin_in_stack(outside)
        if origin:
            op._set_attr(ATTR, tf.compat.v1.AttrValue(s=_encoded(origin)))
        return op

    with _CREATE_OP.replaced(marked):
        yield


def mark_the_loss(loss: tf.Tensor) -> None:
    """Marks the loss, to find it again in a flattened graph."""
    loss.op._set_attr(LOSS_ATTR, tf.compat.v1.AttrValue(b=True))


def origin_of_op(op: tf.Operation) -> Origin | None:
    """Returns the line that an Operation is marked with, if any."""
    try:
        return _decoded(op.get_attr(ATTR))
    except ValueError:
        return None


def origin_of_node(node: Any) -> Origin | None:
    """Returns the line that a NodeDef is marked with, if any."""
    return _decoded(node.attr[ATTR].s) if ATTR in node.attr else None


def origin_of_error(error: BaseException) -> Origin | None:
    """Returns the innermost line of the user's code in an error's traceback."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _is_users(frame.f_globals) and _AUTOGRAPH not in frame.f_code.co_filename:
            return Origin(frame.f_code.co_filename, line)
    return None


def origin_of_function(function: Any) -> Origin | None:
    """Returns the line of a callable's `def`, or None if it is not the user's."""
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
    if not hasattr(function, "__code__") or not _is_users(function.__globals__):
        return None
    file, line = function.__code__.co_filename, function.__code__.co_firstlineno
    while linecache.getline(file, line).lstrip().startswith("@"):
        line += 1
    return Origin(file, line)


def origin_of_call() -> Origin | None:
    """Returns the innermost line of the user's code in the current stack."""
    return _origin_in_stack(set())


def count_as_the_users(references: Iterable[Any]) -> None:
    """Counts the package of each `MODULE:NAME` as the user's code, even if pip installed it."""
    _own_packages.update(re.split("[.:]", x)[0] for x in references if isinstance(x, str))


def _origin_in_stack(outside: set[FrameType]) -> Origin | None:
    """Returns the innermost line of the user's code. The search stops at a frame in `outside`."""
    for frame in _frames(sys._getframe()):
        if frame in outside:
            break
        if not _is_users(frame.f_globals):
            continue
        if _AUTOGRAPH not in frame.f_code.co_filename:
            return Origin(frame.f_code.co_filename, frame.f_lineno)
        # Only TensorFlow's own, slower, stack maps converted code back to its source.
        for mapped in reversed(list(tf_stack.extract_stack())):
            if mapped.filename == frame.f_globals.get("__file__"):
                return Origin(mapped.filename, mapped.lineno)
    return None


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_users(module: dict[str, Any]) -> bool:
    """Returns whether a module, given by its globals, is the user's code and not a library."""
    package = _package(module)
    if package in _LIBRARIES or redirect.is_a_builder(module) or redirect.ORIGINAL in module:
        return False
    is_own = package in _own_packages or package == _package(vars(sys.modules["__main__"]))
    return is_own or not _is_installed(str(module.get("__file__")), package)


def _package(module: dict[str, Any]) -> str:
    return str(module.get("__package__") or module.get("__name__")).partition(".")[0]


@functools.cache
def _is_installed(file: str, package: str) -> bool:
    """Whether its package lies where pip has put packages, such as in site-packages."""
    path = pathlib.Path(file)
    tops = (each for each in (path.with_suffix(""), *path.parents) if each.name == package)
    return any(any(top.parent.glob("*.dist-info")) for top in tops)


def _encoded(origin: Origin) -> bytes:
    return f"{origin.file}:{origin.line}".encode(errors="surrogateescape")


def _decoded(mark: bytes) -> Origin:
    file, _, line = mark.decode(errors="surrogateescape").rpartition(":")
    return Origin(file, int(line))
