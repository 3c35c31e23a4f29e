"""Lets a CPU restore a TPU run's `.meta` file, and run all of it that needs no TPU."""

import copy
from typing import Any

import tensorflow as tf
from tensorflow.python.client import session as session_lib

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.op_types import belongs_to_tpu

_v1 = tf.compat.v1

_IMPORT = Patch(
    "python.framework.meta_graph:import_scoped_meta_graph_with_return_elements",
    Scope.INSTALL,
    "Under control flow v2, a TPU graph's collections name ops that are inside its loop's function",
)
_EXTEND = Patch(
    "python.client.session:BaseSession._extend_graph",
    Scope.INSTALL,
    "Lets a CPU run the rest of a graph that has TPU ops, such as a TPU run's `.meta` file",
)


def load_tpu_graphs_on_cpu() -> None:
    """Patches the import of meta graphs and the start of sessions, for good."""
    _IMPORT.wrap(_import_what_is_there)
    _EXTEND.wrap(_extend_without_the_tpu)


def _import_what_is_there(load: Any, meta_graph_or_file: Any, *args: Any, **kwargs: Any) -> Any:
    """Imports a TPU's meta graph without the collections' entries that name no node of it."""
    meta = meta_graph_or_file
    nodes = meta.graph_def.node if isinstance(meta, _v1.MetaGraphDef) else []
    if any(node.op == "TPUReplicateMetadata" for node in nodes):
        names = {node.name for node in nodes}
        meta = copy.deepcopy(meta)
        for collection in meta.collection_def.values():
            if collection.HasField("node_list"):
                listed = collection.node_list.value
                listed[:] = [name for name in listed if name.partition(":")[0] in names]
    return load(meta, *args, **kwargs)


def _extend_without_the_tpu(extend: Any, session: Any) -> None:
    """Restarts a session that fails to place TPU ops, so that it places only what it runs.

    A session otherwise places its whole graph, and after a failure it is of no further use.
    """
    try:
        extend(session)
    except tf.errors.InvalidArgumentError:
        kinds = (op.type for op in session.graph.get_operations())
        is_pruned = session._config.graph_options.place_pruned_graph
        if session._target or is_pruned or not any(map(belongs_to_tpu, kinds)):
            raise
        config = _v1.ConfigProto()
        config.CopyFrom(session._config)
        config.graph_options.place_pruned_graph = config.allow_soft_placement = True
        session_lib.BaseSession.close(session)
        session_lib.BaseSession.__init__(session, "", session.graph, config)
        extend(session)
