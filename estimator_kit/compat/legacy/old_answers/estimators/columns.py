"""Gives the variables of feature columns the kind and the names that they had in 1.15."""

import contextlib
import re
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope

_SCOPES = [
    Patch(
        f"{module}:_sanitize_column_name_for_variable_scope",
        Scope.TF1,
        "The variables of a feature such as `image/class` keep the slash in their names",
    )
    for module in (
        "python.feature_column.feature_column_v2",
        "keras.feature_column.base_feature_layer",
    )
]
_RESTORE = Patch(
    "python.training.saver:Saver.restore",
    Scope.TF1,
    "Also opens a checkpoint in which a later TensorFlow has made that slash an underscore",
)
_TRACKING = Patch(
    "keras.feature_column.base_feature_layer:_BaseFeaturesLayer.build",
    Scope.TF1,
    "In an object-based checkpoint, the last embedding is also known as `embedding_weights`",
)
_LINEAR_MODEL = Patch(
    "python.feature_column.feature_column:_LinearModel.__init__",
    Scope.TF1,
    "The weights of `linear_model` are resource variables",
)
_VALID_SCOPE = re.compile(r"[A-Za-z0-9_.\-/]*")

_columns_with_a_slash: set[bytes] = set()


def restore() -> None:
    """Applies this module's patches."""
    for patch in _SCOPES:
        patch.wrap(_scope_of_column)
    _RESTORE.wrap(_restore_either_spelling)
    _TRACKING.wrap(_track_by_plain_names_too)
    _LINEAR_MODEL.wrap(_with_resource_variables)


def _with_resource_variables(initialize: Any, model: Any, *args: Any, **kwargs: Any) -> None:
    initialize(model, *args, **kwargs)
    for layer in (*model._column_layers.values(), model._bias_layer):
        layer._use_resource_variables = True


def _track_by_plain_names_too(build: Any, layer: Any, input_shape: Any) -> None:
    """Has a checkpoint know variables without their column's name. Each name goes to the last."""
    build(layer, input_shape)
    last: dict[str, Any] = {}
    for variables in layer._state_manager._cols_to_vars_map.values():
        last.update(variables)
    for name, variable in last.items():
        if isinstance(variable, tf.Variable):
            layer._track_trackable(variable, name, overwrite=True)
    # The first name of a variable gives it its key.
    layer._unconditional_checkpoint_dependencies.sort(key=lambda each: each.name not in last)


def _scope_of_column(sanitize: Any, name: str) -> str:
    if not _VALID_SCOPE.fullmatch(name):
        return sanitize(name)
    if "/" in name:
        _columns_with_a_slash.add(name.encode())
    return name


def _restore_either_spelling(restore: Any, saver: Any, sess: Any, save_path: Any) -> None:
    try:
        restore(saver, sess, save_path)
    except tf.errors.NotFoundError:
        if not _columns_with_a_slash or sess is None:
            raise
        feeds = {saver.saver_def.filename_tensor_name: save_path}
        for op in sess.graph.get_operations():
            if op.type == "RestoreV2" and op.inputs[1].op.type == "Const":
                keys = tf.make_ndarray(op.inputs[1].op.get_attr("value"))
                feeds[op.inputs[1]] = list(map(_with_underscores, keys))
        with contextlib.suppress(tf.errors.NotFoundError):  # The first error says more.
            sess.run(saver.saver_def.restore_op_name, feeds)
            return
        raise


def _with_underscores(key: bytes) -> bytes:
    for name in sorted(_columns_with_a_slash, key=len, reverse=True):
        key = key.replace(name, name.replace(b"/", b"_"))
    return key
