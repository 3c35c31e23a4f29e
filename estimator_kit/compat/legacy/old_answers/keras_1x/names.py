"""Gives Keras 2 the names that it had in TensorFlow 1.15."""

import contextlib
import re

import tensorflow as tf

from estimator_kit.compat.legacy.views import View
from estimator_kit.compat.patches import Patch, Scope

_CELL_SCOPE = Patch(
    "keras.layers.rnn.base_rnn:backend",
    Scope.TF1,
    "1.15's checkpoints name a cell's variables after its layer alone, as in `lstm/kernel`",
)
_STACKED_CELL_SCOPE = Patch(
    "keras.layers.rnn.stacked_rnn_cells:backend",
    Scope.TF1,
    "Names stacked cells' variables as 1.15 did",
)
_SNAKE_CASE = Patch(
    "keras.utils.generic_utils:to_snake_case",
    Scope.TF1,
    "In 1.15's checkpoints, ConvLSTM2D is `conv_lst_m2d`",
)
_SNAKE_CASE_OF_V1_LAYERS = Patch(
    "keras.engine.base_layer_v1:to_snake_case",
    Scope.TF1,
    "So are `tf.layers` and RNN cells named: DecoderRNNV2 is `decoder_rnn_v2`",
)
_REDUCTION = Patch(
    "tensorflow:compat.v1.keras.losses.Reduction",
    Scope.TF1,
    "Libraries for both 1.x and 2.x, such as Lattice, ask for it",
    adds=True,
)


def restore() -> None:
    """Patches each Keras 2 that is loaded to name and behave as in 1.15."""
    for patch in (_CELL_SCOPE, _STACKED_CELL_SCOPE):
        with patch.applying() as modules:
            for module in modules:
                module.backend = View("backend", module.backend, name_scope=contextlib.nullcontext)
    for patch in (_SNAKE_CASE, _SNAKE_CASE_OF_V1_LAYERS):
        patch.wrap(lambda convert, name: convert(re.sub(r"(?<=[^_])(?=[A-Z]\d)", "_", name)))
    _REDUCTION.set(tf.compat.v2.keras.losses.Reduction)
