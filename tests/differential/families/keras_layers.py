"""Keras's layers: outputs, masks, gradients, weights, losses, updates and configs."""

import numpy as np
import tensorflow as tf

from tests.differential import inputs, observing
from tests.differential.families.keras_tables import (  # noqa: F401
    K,
    Table,
    config,
    fresh,
    listed,
    now,
    set_by_name,
)

ONE_IN = 40
COMPARES_NAMES = False
SLACK = 3
L = tf.keras.layers
_TABLE = Table("keras_layers.txt")
_SLOW = ("RNN", "GRU", "LSTM", "Bidirectional", "Locally", "Random", "MultiHead")

names = _TABLE.names


def calls(name, accepts):
    if any(each in name for each in _SLOW):
        return _TABLE.calls(name, accepts, dtypes=(), values=(), forms=())
    return _TABLE.calls(name, accepts, dtypes=("float64",), values=("ties",), forms=("batch",))


def on(make, *arguments, steps=0, **keywords):
    """Calls a new layer, and returns all that it shows. `steps` repeats its updates so often."""
    layer = fresh(make)
    output = layer(*arguments, **keywords)
    if tf.executing_eagerly():
        set_by_name(layer.weights)
        if layer.stateful:
            layer.reset_states()
        for _ in range(steps + 1):
            output = layer(*arguments, **keywords)
    elif steps:
        observing.session()
        set_by_name(layer.non_trainable_weights)
        for _ in range(steps):
            now(layer.updates)
    return {
        "output": output,
        "mask": [getattr(each, "_keras_mask", None) for each in tf.nest.flatten(output)],
        "names": [layer.name, listed(layer.trainable_weights), listed(layer.non_trainable_weights)],
        "losses": layer.losses,
        "state": [now(each) for each in layer.non_trainable_weights] if steps else None,
    }


def outside(make, *shapes):
    """Returns the shape that a layer foretells, and in a graph the name of its output."""
    layer = fresh(make)
    given = [tf.keras.Input(each) for each in shapes]
    given = given[0] if len(given) == 1 else given
    output = tf.nest.flatten(layer(given))[0]
    foretold = layer.compute_output_shape(tf.nest.map_structure(lambda x: x.shape, given))
    return [foretold, output.shape, None if tf.executing_eagerly() else output.name]


def masked(*shape):
    """Returns sequences whose last steps are masked, each from another step on."""
    made = inputs.tensor(*shape)
    made._keras_mask = tf.constant(np.arange(shape[1]) <= np.arange(shape[0])[:, None])  # noqa: SLF001
    return made


def stepped(make, states):
    """Takes one step of a cell of three units."""
    return on(make, inputs.tensor(2, 4), [inputs.tensor(2, 3) for _ in range(states)])


def adapted(layer, data):
    layer.adapt(data)
    return layer


class Cell(L.AbstractRNNCell):
    """A user's cell, with a layer in it. It shows whether it is told of training."""

    state_size = output_size = 3

    def build(self, shape):
        self.kernel = self.add_weight("kernel", [int(shape[-1]), 3])
        self.inner = L.Dense(3)
        self.inner.build([None, 3])
        self.built = True

    def call(self, x, states, training=None):
        output = tf.tanh(x @ self.kernel + self.inner(states[0])) + (training is True)
        return output, [output]


class Scale(L.Layer):
    """A user's layer, in the style of 1.x."""

    def build(self, shape):
        self.scale = self.add_variable("scale", [shape[-1]], regularizer=tf.keras.regularizers.l2())
        self.count = self.add_weight("count", [], initializer="zeros", trainable=False)
        self.inner = L.Dense(2)
        self.twice = [self.inner, self.inner]

    def call(self, x):
        self.add_loss(tf.reduce_mean(x), inputs=True)
        self.add_update(K.update_add(self.count, 1), inputs=True)
        return self.inner.apply(x * self.scale)


class PaddedConv(L.Conv1D):
    """Uses what subclasses took from 1.15's convolutions."""

    def call(self, x):
        return self._convolution_op(tf.pad(x, self._compute_causal_padding()), self.kernel * 2)
