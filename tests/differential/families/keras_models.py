"""Keras's models: calling, training, saving, callbacks and the applications' architectures."""

import contextlib
import io
import json
import os
import pathlib  # noqa: F401
import zlib

import numpy as np
import tensorflow as tf

from tests.differential.families.keras_tables import (  # noqa: F401
    K,
    Table,
    config,
    fresh,
    listed,
    now,
    set_by_name,
)

ONE_IN = 20
COMPARES_NAMES = False
SLACK = 10
TIMEOUT_SECONDS = 300
L = tf.keras.layers
X = np.float32(np.cos(np.arange(24) ** 2).reshape(6, 4))
Y = np.array([0, 1, 2, 1, 0, 1])
ONE_HOT = np.float32(np.eye(3)[Y])
TOKENS = np.array([[1, 2, 0], [2, 0, 0], [1, 1, 2], [2, 1, 0], [1, 0, 0], [2, 2, 0]])
_TABLE = Table("keras_models.txt", default="fresh(lambda: {})")

names = _TABLE.names


def calls(name, accepts):
    return _TABLE.calls(name, lambda _: False)  # Each takes too long to be varied.


def dense(units=3, activation="softmax", *more):
    return tf.keras.Sequential([L.Dense(units, activation, input_shape=[4]), *more])


def wired(connect, *shapes, **keywords):
    """Returns a functional model whose inputs have these shapes, and are named z, y and so on."""
    given = [tf.keras.Input(each, name=name) for name, each in zip("zyx", shapes)]
    return tf.keras.Model(given, connect(*given), **keywords)


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.hidden = [L.Dense(2), L.BatchNormalization()]
        self.top = L.Dense(3, "softmax")
        self.again = self.top

    def call(self, x, training=None):
        return self.top(self.hidden[1](self.hidden[0](x), training=training))


class Told(L.Layer):
    """Adds what it is told of training."""

    def call(self, x, training=None):
        return x + (5.0 if training is None else tf.cast(training, x.dtype))


class Silent(L.Layer):
    """Does not pass `training` on."""

    def call(self, x):
        return Told()(x) + K.in_train_phase(10.0, 20.0)


def penalized():
    model = wired(lambda x: L.Dense(3, activity_regularizer="l2")(x) * 2, [4])
    model.add_loss(tf.reduce_mean(model.output))
    model.add_metric(tf.reduce_max(model.output), "mean", "most")
    return model


def called(make, *arguments, **keywords):
    model = fresh(make)
    model(*arguments, **keywords)
    if tf.executing_eagerly():
        set_by_name(model.weights)
    return [model(*arguments, **keywords), listed(model.weights), listed(model.layers)]


def compiled(make, loss="mse", optimizer="sgd", **keywords):
    model = fresh(make)
    if not model.built:
        model.build((None, 4))
    set_by_name(model.weights)
    model.compile(optimizer() if callable(optimizer) else optimizer, loss, **keywords)
    return model


def fitted(model, x=X, y=ONE_HOT, **keywords):
    """Returns a model's history, and then its weights."""
    if isinstance(x, (np.ndarray, list, dict)):
        keywords.setdefault("batch_size", 4)
    keywords = {"epochs": 2, "shuffle": False, "verbose": 0, **keywords}
    history = model.fit(x, y, **keywords).history
    return [" ".join(history), [np.float32(x) for x in history.values()], model.get_weights()]


def batches():
    while True:
        yield X[:4], ONE_HOT[:4]
        yield X[4:], ONE_HOT[4:]


def reloaded(save, load, make=dense):
    """Trains and saves a model, and returns what the loaded one answers after one more step."""
    model = compiled(make, optimizer="adam", metrics=["acc"])
    model.train_on_batch(X, ONE_HOT)
    loaded = load(save(model))
    if getattr(loaded, "optimizer", None):
        loaded.train_on_batch(X, ONE_HOT)
    return [loaded.predict(X, verbose=0), listed(loaded.layers)]


def with_weights(model, path):
    model.load_weights(path)
    return model


def checkpoint_keys(model):
    model.save_weights("weights")
    return " ".join(name for name, _ in tf.train.list_variables("weights"))


def json_config(make):
    found = json.loads(fresh(make).to_json())
    return [found["class_name"], found["config"]]


def printed(act):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        act()
    return text.getvalue().splitlines()


class Puppet:
    """Stands for a model, for a callback that follows a script of losses."""

    stop_training = False
    weights = -1

    def get_weights(self):
        return self.weights

    def set_weights(self, weights):
        self.weights = weights


def scripted(callback, values, name="val_loss"):
    """Returns the epoch at which a callback stops, and the epoch whose weights it leaves."""
    model = Puppet()
    callback.set_model(model)
    callback.on_train_begin()
    for epoch, value in enumerate(values):
        model.weights = epoch
        callback.on_epoch_end(epoch, {name: value})
        if model.stop_training:
            break
    callback.on_train_end()
    return [epoch, model.weights]


def with_callback(callback, **keywords):
    """Returns what training with a callback gives, and the files that it leaves."""
    found = fitted(compiled(dense, metrics=["acc"]), callbacks=[callback], **keywords)
    return [found, " ".join(sorted(os.listdir(".")))]


class Diary(tf.keras.callbacks.Callback):
    """Notes what callbacks are given."""

    def on_train_begin(self, logs):
        self.notes = [repr(sorted(self.params.items())), len(self.validation_data or [])]

    def on_batch_end(self, batch, logs):
        self.notes.append(dict(logs))

    def on_epoch_end(self, epoch, logs):
        self.notes.append(dict(logs))


def architecture(make):
    """Sums up an application: the names and shapes of its weights, and its layers."""
    model = fresh(make)
    weights = [(each.name, each.shape.as_list()) for each in model.weights]
    settings = ("epsilon", "momentum", "strides", "padding")
    layers = [[repr(getattr(each, x, None)) for x in settings] for each in model.layers]
    return {
        "name": model.name,
        "weights": zlib.crc32(repr(weights).encode()),
        "layers": listed(model.layers),
        "settings": zlib.crc32(repr(layers).encode()),
        "output": model.output.shape,
    }
