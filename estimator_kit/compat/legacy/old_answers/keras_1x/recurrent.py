"""The old answers of Keras's recurrent layers and wrappers."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, patch, restores
from estimator_kit.compat.legacy.views import View

_CELL_CALLS = [
    patch(
        f"layers.rnn.{module}:callable",
        "A cell's `call` ran directly, so what it made had no scope of the cell's name",
        adds=True,
    )
    for module in ("base_rnn", "stacked_rnn_cells")
]
_REVERSAL = patch(
    "layers.rnn.bidirectional:backend", "It reversed the second axis, also with `time_major`"
)
_TIME_DISTRIBUTED = "layers.rnn.time_distributed:TimeDistributed"


def restore() -> None:
    """Changes how the layers call their cells, and how a backward layer's output is turned."""
    for each in _CELL_CALLS:
        each.set(lambda _: False)
    with _REVERSAL.applying() as modules:
        for module in modules:
            module.backend = View(
                "backend", module.backend, reverse=lambda x, _: tf.reverse(x, [1])
            )


@restores(
    "layers.rnn.stacked_rnn_cells:StackedRNNCells.call",
    "Its cells followed the learning phase, as it was not told of `training`",
)
def _call_cells(
    today: Function, cells: Any, inputs: Any, states: Any, constants: Any = None, **kwargs: Any
) -> Any:
    return today(cells, inputs, states, constants, **kwargs)


@restores("layers.rnn.base_rnn:RNN._process_inputs", "A given state came before the layer's own")
def _process_inputs(
    today: Function, layer: Any, inputs: Any, initial_state: Any, constants: Any
) -> Any:
    is_in_the_inputs = isinstance(inputs, list) and len(inputs) > 1 + (layer._num_constants or 0)
    if not layer.stateful or (initial_state is None and not is_in_the_inputs):
        return today(layer, inputs, initial_state, constants)
    layer.stateful = False
    try:
        return today(layer, inputs, initial_state, constants)
    finally:
        layer.stateful = True


@restores(f"{_TIME_DISTRIBUTED}.call", "It computed masked steps too, if the batch size was known")
def _distribute(
    today: Function, layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    is_a_loop = _has_batch_size(inputs) and not layer._always_use_reshape
    return today(layer, inputs, training, None if is_a_loop else mask)


@restores(f"{_TIME_DISTRIBUTED}.compute_mask", "It passed the mask on, if the batch size was known")
def _distribute_mask(today: Function, layer: Any, inputs: Any, mask: Any = None) -> Any:
    return mask if _has_batch_size(inputs) else today(layer, inputs, mask)


def _has_batch_size(inputs: Any) -> bool:
    return bool(tf.compat.dimension_value(tf.nest.flatten(inputs)[0].shape[0]))
