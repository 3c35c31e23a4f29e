"""Has each function that writes a graph write it for TensorFlow 1.15."""

import copy
import functools
import inspect
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_servers import origins, rewriting
from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1

_REASON = "Writes the graph with the ops of TensorFlow 1.15"
_BUILDER = Patch(
    "python.saved_model.builder_impl:_SavedModelBuilder._tag_and_add_meta_graph", Scope.TF1, _REASON
)
_BUILDER_TEXT = Patch(
    "python.saved_model.builder_impl:_SavedModelBuilder.save",
    Scope.TF1,
    "Leaves out of a SavedModel in text the fields that 1.15 cannot parse",
)
_OBJECTS = Patch("python.saved_model.save:_build_meta_graph", Scope.TF1, _REASON)
_FREEZE = Patch(
    "python.framework.convert_to_constants:convert_variables_to_constants_from_session_graph",
    Scope.TF1,
    _REASON,
)
_USERS_GRAPHS = [
    Patch(f"tensorflow:compat.v1.{module}.write_graph", Scope.TF1, _REASON)
    for module in ("io", "train")
]
_META_FILES = Patch("python.framework.graph_io:write_graph", Scope.TF1, _REASON)

_MOST_LINES = 10


def write_graphs_for_1_15() -> None:
    """Patches the writing of SavedModels, `.meta` files and graphs, for good."""
    _BUILDER.wrap(_add_meta_graph)
    _BUILDER_TEXT.wrap(_save_builder)
    _OBJECTS.wrap(_build_from_objects)
    _FREEZE.wrap(_freeze)
    for patch in _USERS_GRAPHS:
        patch.wrap(functools.partial(_write_graph, True))
    # Every checkpoint gets a `.meta` file, and few are meant for a server. So it gives no warning.
    _META_FILES.wrap(functools.partial(_write_graph, False))


def _add_meta_graph(add: Any, builder: Any, meta_graph: Any, tags: Any, *args: Any) -> None:
    obstacles = rewriting.rewrite(meta_graph)
    _warn(f"The export with the tags {', '.join(tags)}", obstacles, _v1.get_default_graph())
    add(builder, meta_graph, tags, *args)


def _save_builder(save: Any, builder: Any, as_text: bool = False, *args: Any, **kwargs: Any) -> Any:
    if as_text:
        for meta_graph in builder._saved_model.meta_graphs:
            rewriting.clear_new_fields(meta_graph)
    return save(builder, as_text, *args, **kwargs)


def _build_from_objects(build: Any, *args: Any, **kwargs: Any) -> Any:
    results = build(*args, **kwargs)
    meta_graph, graph = results[:2]
    _warn("The export", rewriting.rewrite(meta_graph), graph)
    return results


def _freeze(freeze: Any, *args: Any, **kwargs: Any) -> Any:
    graph_def = freeze(*args, **kwargs)
    session = inspect.signature(freeze).bind(*args, **kwargs).arguments["session"]
    _warn("The frozen graph", rewriting.rewrite(graph_def), session.graph)
    return graph_def


def _write_graph(warns: bool, write: Any, *args: Any, **kwargs: Any) -> Any:
    """Writes a rewritten copy of the graph. Other messages are written as they are."""
    call = inspect.signature(write).bind(*args, **kwargs)
    given = call.arguments["graph_or_graph_def"]
    if isinstance(given, tf.Graph):
        graph, proto = given, given.as_graph_def()
    elif isinstance(given, _v1.GraphDef | _v1.MetaGraphDef):
        graph, proto = _v1.get_default_graph(), copy.deepcopy(given)
    else:
        return write(*args, **kwargs)
    obstacles = rewriting.rewrite(proto)
    if warns:
        _warn(f"The graph {call.arguments['name']}", obstacles, graph)
    if call.arguments.get("as_text", True):
        rewriting.clear_new_fields(proto)
    call.arguments["graph_or_graph_def"] = proto
    return write(*call.args, **call.kwargs)


def _warn(subject: str, obstacles: list[rewriting.Obstacle], graph: tf.Graph) -> None:
    """Names each op that 1.15 lacks, and the line that made it."""
    if not obstacles:
        return
    places: dict[str, None] = {}
    for obstacle in obstacles:
        line = origins.line_that_made(graph, obstacle.node, obstacle.function)
        place = f"made at {line}" if line else f"in the node {obstacle.node}"
        places[f"  {obstacle.what}, {place}"] = None
    lines = list(places)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"  and {len(lines) - _MOST_LINES} more"]
    tf.get_logger().warning(
        "%s will not run on TensorFlow 1.15, which lacks:\n%s\nIt is written all the same, and "
        "runs on current TensorFlow. For an old server, compute these with older ops.",
        subject,
        "\n".join(lines),
    )
