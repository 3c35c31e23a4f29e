"""Keras but for layers and models: backend, losses, metrics, optimizers and preprocessing.

Pillow must be installed where it is recorded.
"""

import os

import numpy as np
import tensorflow as tf

from tests.differential import inputs
from tests.differential.families.keras_tables import (  # noqa: F401
    K,
    Table,
    config,
    fresh,
    listed,
    now,
)

ONE_IN = 40
COMPARES_NAMES = False
SLACK = 2
TEXTS = ["The cat sat, the DOG ran!", "a cat\tand a dog", "", "é the cat's end"]
_TABLE = Table("keras_functions.txt")

names = _TABLE.names


def calls(name, accepts):
    if name.rpartition(".")[2][0].isupper():
        return _TABLE.calls(name, accepts, dtypes=("float64",), values=("ties",), forms=())
    dtypes, values = ("float16", "float64", "int32"), ("zeros", "ties", "large", "empty")
    return _TABLE.calls(name, accepts, dtypes=dtypes, values=values, forms=("batch",))


def chances(*shape):
    """Returns probabilities in tenths, of which many fall on a metric's thresholds."""
    return tf.constant(np.round(inputs.array(*shape, values="unit"), 1))


def bits(*shape):
    return tf.cast(inputs.booleans(*shape), tf.float32)


def one_hot(*shape):
    return tf.one_hot(inputs.ids(*shape[:-1], below=shape[-1]), shape[-1])


def with_mask(tensor):
    tensor._keras_mask = inputs.booleans(*tensor.shape.as_list()[:-1])  # noqa: SLF001
    return tensor


def measured(make, *arguments, **keywords):
    """Updates a new metric twice, and returns its results before and after a reset."""
    metric = fresh(make)
    update = metric.update_state(*arguments, **keywords)
    if not tf.executing_eagerly():
        now(update)
    found = {"called": now(metric(*arguments, **keywords)), "state": now(metric.weights)}
    found["names"] = [metric.name, listed(metric.weights)]
    metric.reset_states()
    return {**found, "reset": now(metric.result())}


class Positives(tf.keras.metrics.Metric):
    """A user's metric, whose update returns nothing."""

    def __init__(self):
        super().__init__()
        self.count = self.add_weight("count", initializer="zeros")
        self.total = self.add_weight("total", initializer="zeros")

    def update_state(self, values):
        self.count.assign_add(tf.reduce_sum(tf.cast(values > 0, tf.float32)))
        self.total.assign_add(tf.reduce_sum(values))

    def result(self):
        return self.total / self.count

    def reset_states(self):
        K.batch_set_value([(self.count, 1), (self.total, 5)])


def trained(make, through="minimize"):
    """Takes three steps on a dense weight with a constraint, and on a table that is looked up."""
    optimizer = fresh(make)
    dense = K.variable(inputs.array(3), name="dense", constraint=lambda x: tf.minimum(x, 1.5))
    table = K.variable(inputs.array(4, 2), name="table")
    weights = [dense, table]

    def loss():
        return tf.reduce_sum(dense**2) + tf.reduce_sum(tf.gather(table, [2, 0, 2]) ** 2)

    def step():
        if through == "minimize":
            return optimizer.minimize(loss, weights)
        if through == "get_updates":
            return optimizer.get_updates(loss(), weights)
        return optimizer.apply_gradients([(dense * 2, dense), (table * 3, table)])

    operation = None if tf.executing_eagerly() else step()
    for _ in range(3):
        step() if operation is None else now(operation)
    slots = list(optimizer.variables())
    return {"weights": now(weights), "slots": now(slots), "names": listed(slots)}


def gradients(optimizer):
    x = inputs.tensor(3)
    return optimizer.get_gradients(tf.reduce_sum(x * x), [x])


def rates(schedule):
    return [schedule(tf.constant(step, tf.int64)) for step in (0, 3, 7, 25)]


def spread(initializer):
    """Returns the rough scale of an initializer's draws, which are not themselves compared."""
    draws = fresh(lambda: now(initializer([200, 300], tf.float32)))
    return f"{draws.std():.0e} {abs(draws).max() / draws.std() // 1.1 > 2} {draws.min() < 0}"


def changed(change, *arguments):
    """Returns a variable's value after a function of the backend has changed it."""
    variable = fresh(lambda: K.variable(inputs.array(3), name="x"))
    update = change(variable, *arguments)
    if update is not None:
        now(update)
    return K.get_value(variable)


def while_set(set_it, get_it, value):
    before = get_it()
    set_it(value)
    try:
        return get_it()
    finally:
        set_it(before)


def inside(context, look):
    with context:
        return look()


def picture():
    return np.float32(inputs.array(6, 8, 3, dtype="uint8"))


def pictures():
    """Writes pictures of two classes, and returns their folder."""
    for path in ("data/cat/a.png", "data/cat/b.png", "data/dog/c.png"):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        tf.keras.preprocessing.image.save_img(path, picture(), scale=False)
    return "data"


def augmented(generator):
    data = np.stack([picture() for _ in range(3)])
    generator.fit(data, seed=1)
    return next(generator.flow(data, np.arange(3), batch_size=2, seed=1))


def tokenized(tokenizer):
    tokenizer.fit_on_texts(TEXTS)
    sequences = tokenizer.texts_to_sequences([*TEXTS, "new cat"])
    matrices = [tokenizer.texts_to_matrix(TEXTS, x) for x in ("binary", "count", "tfidf", "freq")]
    return [
        repr([sequences, tokenizer.word_index]),
        tokenizer.sequences_to_texts([[1, 2]]),
        matrices,
    ]


class Squares(tf.keras.utils.Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return index * index


def queued(enqueuer):
    enqueuer.start()
    items = enqueuer.get()
    found = [next(items) for _ in range(4)]
    enqueuer.stop()
    return found


def hdf5():
    import h5py

    with h5py.File("data.h5", "w") as file:
        file["x"] = inputs.array(5, 2)
    return "data.h5"
