"""What came, went or changed between 2.0 and 2.15: optimizers, seeds, names, files and arguments.

Each release keeps the calls that it accepts. Its names are subjects, and no public names.
"""

import importlib
import json  # noqa: F401  (A call uses it.)

import numpy as np
import tensorflow as tf

from tests.differential.inputs import array

ONE_IN = 3
TIMEOUT_SECONDS = 120

_OPTIMIZERS = ("Adadelta", "Adagrad", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD")
_O = "tf.keras.optimizers"
_L = "tf.keras.layers"
_P = "tf.keras.layers.experimental.preprocessing"
_M = "tf.keras.mixed_precision.experimental"
_CALLS = {
    "optimizers": [
        *(
            f"steps({_O}.{name}({arguments}))"
            for name in _OPTIMIZERS
            for arguments in ("0.1", "lr=0.1", "lr=0.1, decay=0.5", "0.1, clipnorm=0.1")
        ),
        f"steps({_O}.RMSprop(0.1, epsilon=0.1, momentum=0.5))",
        f"steps({_O}.get('rmsprop'))",
        f"steps({_O}.deserialize({{'class_name': 'Adagrad', 'config': {{}}}}))",
        "steps(tf.optimizers.Adagrad(0.1, epsilon=0.1))",
        "steps(imported('tensorflow.keras.optimizers').Adam(lr=0.1))",
        "steps(imported('tensorflow.compat.v2.keras.optimizers').Adam(lr=0.1))",
        "steps(imported('keras.optimizers').Adam(lr=0.1))",
        "steps(decaying_adam())",
        f"own_model_fn(lambda: {_O}.Adam(0.1))",
        f"sorted({_O}.serialize({_O}.SGD()))",
        f"minimized({_O}.SGD(0.1, clipvalue=0.1))",
        "fitted('rmsprop').get_weights()",
        f"fitted({_O}.SGD(0.1, clipnorm=0.01)).get_weights()",
    ],
    "modules": [
        f"imported('tensorflow.python.keras.layers').Dense is {_L}.Dense",
        "tf.__version__.split('.')[:2], tf.version.VERSION == tf.__version__",
    ],
    "initializers": [
        "are_alike(tf.keras.initializers.GlorotUniform())",
        "are_alike(tf.keras.initializers.RandomNormal(seed=1))",
        "are_alike(tf.keras.initializers.Orthogonal())",
        "seeded(lambda: tf.keras.initializers.GlorotUniform()([2, 3]))",
        "seeded(lambda: tf.keras.initializers.TruncatedNormal(seed=2)([2, 3]))",
        f"seeded(lambda: {_L}.Dense(2)(tf.ones([1, 3])))",
    ],
    "variables": [
        f"weight_names(lambda: [{_L}.LSTM(2, return_sequences=True), {_L}.LSTM(2)], 3, 2)",
        f"weight_names(lambda: [{_L}.Bidirectional({_L}.GRU(2))], 3, 2)",
        f"weight_names(lambda: [{_L}.SimpleRNN(2, return_sequences=True), {_L}.GRU(2)], 3, 2)",
        f"weight_names(lambda: [{_L}.ConvLSTM2D(2, 1)], 2, 2, 2, 1)",
    ],
    "models": [
        f"tf.keras.Sequential([{_L}.Lambda(lambda x: x * 2)]).predict_on_batch(array(3))",
        "printed(lambda: model(1).predict(array(4, 2))) == ''",
        "sorted(json.loads(model(1).to_json())['config']['layers'][-1])",
        "first_bytes(lambda: model(1).save('a.keras'), 'a.keras')",
        "first_bytes(lambda: model(1).save('a', True, False, 'h5'), 'a')",
        "groups_in_weights('a.weights.h5')",
        "resumed('a.h5')",
        "resumed('a')",
    ],
    "masks": [
        "tf.keras.losses.MeanSquaredError()(array(2, 3, 2), masked())",
        f"evaluated({_L}.Masking())",
        f"{_L}.BatchNormalization()(masked(), training=True)",
        f"with_weights({_L}.MultiHeadAttention(1, 2), masked(), masked())[0]",
        f"hasattr({_L}.MultiHeadAttention(1, 2)(masked(), masked()), '_keras_mask')",
        "own_moments()(tensor(3, 2), training=True)",
        f"with_weights({_L}.GRU(1, return_sequences=True, go_backwards=True), "
        "tf.RaggedTensor.from_row_lengths(tensor(4, 2), [1, 3]))[0]",
    ],
    "functions": [
        "tf.image.per_image_standardization(tensor(2, 2, 3, dtype='uint8'))",
        "imported('tensorflow.compat.v1').image.per_image_standardization([[[1], [3]]])",
        "tf.image.adjust_hue(tensor(1, 2, 3, values='unit'), -1.25)",
        "tf.math.angle([-1.0, 1.0])",
        f"{_L}.BatchNormalization(epsilon=1e-9)(array(2, 2, 2, 1) / 1000, training=True)",
        "tf.keras.metrics.sparse_top_k_categorical_accuracy(ids(2, 2), tensor(2, 2, 3), 2)",
        f"adapted({_P}.Normalization(), array(4))",
        f"{_P}.CategoryEncoding(3, 'binary')(ids(4))",
        f"tf.keras.Sequential([{_L}.Reshape([4], input_shape=[4])])(tensor(1, 2, 2))",
    ],
    "logits": [
        "tf.keras.losses.binary_crossentropy([1.0], tf.keras.activations.sigmoid([-30.0]))",
        "tf.keras.losses.binary_crossentropy([1.0], tf.keras.activations.sigmoid([1.0]), True)",
        "tf.function(lambda x: tf.keras.losses.binary_crossentropy([1.0], tf.sigmoid(x), True))("
        "tensor(1))",
    ],
    "arguments": [
        f"{_L}.Conv2D(2, 1, 1, 'valid', None, 1, 'relu').get_config()['activation']",
        f"{_L}.DepthwiseConv2D(1, 1, 'valid', 1, None, 'relu').get_config()['activation']",
        "tf.keras.losses.BinaryCrossentropy(False, 0, 'sum')([[1.0], [0.0]], [[0.3], [0.4]])",
        "tf.keras.losses.SparseCategoricalCrossentropy(True, 'sum')(ids(2), tensor(2, 3))",
        "tf.keras.losses.binary_focal_crossentropy([[1.0]], [[0.3]], 3.0)",
        "tf.keras.metrics.SensitivityAtSpecificity(0.5, 10, 'mine').name",
        "tf.keras.losses.KLDivergence().name",
    ],
    "preprocessing": [
        f"{_P}.StringLookup(vocabulary=['a', 'b'])(tf.constant([['a', '', 'z']]))",
        f"{_P}.IntegerLookup(vocabulary=[5, 6])(np.int64([[5, 0, 9]]))",
        f"{_P}.IntegerLookup(vocabulary=[5, 6], mask_value=None)(np.int64([[5, 0, 9]]))",
        f"adapted({_P}.Rescaling(2.0), array(4, 2))",
        f"adapted({_P}.TextVectorization(8, output_mode='count'), np.array([['a a b']]))",
    ],
    # These need no release to be named.
    "unnamed": [
        f"steps({_O}.Adam(0.1, 0.5, 0.5, 1e-3, True))[0]",
        f"steps({_O}.SGD(lr=0.1, decay=0.5))",
        f"canned(lambda: {_O}.Adam(lr=0.1))",
        f"canned({_O}.Adagrad(0.1))",
        "model(3).predict_classes(array(4, 2))",
        "model(1).predict_classes(array(4, 2))",
        "model(3).predict_proba(array(4, 2))",
        f"{_L}.ReLU().apply(tensor(2, 3))",
        "model(1).get_updates_for(None), model(1).get_losses_for(None)",
        "tf.keras.preprocessing.text.text_to_word_sequence(text='A b')",
        f"tf.keras.utils.serialize_keras_object(instance={_L}.ReLU())['class_name']",
        "tf.random.experimental.create_rng_state(1, algorithm=1)",
        f"adapted({_P}.CategoryEncoding(), np.int64([[0], [3]]))",
        f"adapted({_P}.CategoryEncoding(max_tokens=5), np.int64([[0], [3]]))",
        f"adapted({_P}.Normalization(), array(4, 2), array(4, 2))",
        f"{_P}.CategoryCrossing()([words(2, 2), words(2, 1)])",
        f"{_P}.CategoryCrossing(depth=2)([words(2, 1), words(2, 1), ids(2, 1, dtype='int64')])",
        f"{_P}.CategoryCrossing(separator='-')([sparse(3, 2, dtype='string'), words(3, 1)])",
        f"with_weights({_L}.RNN(tf.keras.experimental.PeepholeLSTMCell(2)), tensor(2, 3, 2))",
        "tf.keras.experimental.LinearCosineDecay(0.1, 10)(3)",
        "tf.keras.backend.binary_weighted_focal_crossentropy(tf.ones([2]), tf.fill([2], 0.3))",
        f"{_M}.Policy('mixed_float16', loss_scale=8).loss_scale()",
        f"{_M}.LossScaleOptimizer({_O}.SGD(), 8).get_scaled_loss(tf.constant(2.0))",
        f"{_M}.LossScaleOptimizer({_O}.SGD(), 'dynamic').get_scaled_loss(tf.constant(2.0))",
        f"imported('tensorflow.{_M[3:]}').global_policy().name",
        "compiled_under('mixed_float16', loss_scale=8).get_scaled_loss(tf.constant(2.0))",
        "tf.mixed_precision.experimental.FixedLossScale(4)()",
        "tf.train.experimental.DynamicLossScale(4)()",
        "list(tf.data.Dataset.range(2).apply(tf.data.experimental.latency_stats('a')))",
        "rows_of_hdf5(slice(1, 3)), rows_of_hdf5(0), rows_of_hdf5([0, 2])",
    ],
}


def names():
    return list(_CALLS)


def calls(name, accepts):
    return _CALLS[name]


def imported(name):
    return importlib.import_module(name)


def steps(optimizer):
    """Returns a variable after dense and sparse updates, and the optimizer's own variables."""
    weights = tf.Variable(array(3, 2), name="w")
    for gradient in (array(3, 2), tf.IndexedSlices(array(2, 2), tf.constant([0, 2])), array(3, 2)):
        gradient = gradient if isinstance(gradient, tf.IndexedSlices) else tf.constant(gradient)
        optimizer.apply_gradients([(gradient, weights)])
    return weights.numpy(), [each.name for each in optimizer.variables()]


def minimized(optimizer):
    weights = tf.Variable(array(3))
    optimizer.minimize(lambda: tf.reduce_sum(weights**2), [weights])
    return weights.numpy()


def decaying_adam():
    class Decaying(tf.keras.optimizers.Adam):
        def _resource_apply_dense(self, grad, var, apply_state=None):
            var.assign(var * 0.5)
            return super()._resource_apply_dense(grad, var, apply_state)

    return Decaying(0.1)


def model(outputs):
    tf.keras.backend.clear_session()
    made = tf.keras.Sequential([tf.keras.layers.Dense(outputs, "sigmoid", input_shape=[2])])
    made.set_weights([array(2, outputs), array(outputs)])
    return made


def fitted(optimizer):
    made = model(1)
    made.compile(optimizer, "mse")
    made.fit(array(4, 2), array(4, 1), verbose=0, shuffle=False)
    return made


def resumed(path):
    """Returns the weights of a model that was saved, loaded and trained further."""
    fitted("rmsprop").save(path)
    loaded = tf.keras.models.load_model(path)
    loaded.fit(array(4, 2), array(4, 1), verbose=0, shuffle=False)
    return loaded.get_weights(), hasattr(loaded.optimizer, "get_slot")


def first_bytes(save, path):
    save()
    with open(path, "rb") as file:
        return file.read(4)


def groups_in_weights(path):
    made = model(1)
    made.save_weights(path)
    made.load_weights(path)
    with imported("h5py").File(path, "r") as file:
        return "dense" in file


def printed(action):
    text = imported("io").StringIO()
    with imported("contextlib").redirect_stdout(text):
        action()
    return text.getvalue()


def _trained(estimator):
    estimator.train(lambda: ({"x": tf.ones([2, 1])}, tf.ones([2, 1])), steps=2)
    return {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}


def canned(optimizer):
    columns = [tf.feature_column.numeric_column("x")]
    return _trained(tf.estimator.LinearRegressor(columns, "model", optimizer=optimizer))


def own_model_fn(make_optimizer):
    def model_fn(features, labels, mode):
        weight = tf.Variable(0.5, name="weight")
        loss = tf.reduce_mean((features["x"] * weight - labels) ** 2)
        optimizer = make_optimizer()
        optimizer.iterations = tf.compat.v1.train.get_or_create_global_step()
        (update,) = optimizer.get_updates(loss, [weight])
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=update)

    return _trained(tf.estimator.Estimator(model_fn, "model"))


def are_alike(initializer):
    return bool(np.array_equal(initializer([3, 3]), initializer([3, 3])))


def seeded(draw):
    """Returns what is drawn after `tf.random.set_seed`, and whether that seed repeats it."""
    drawn = []
    for _ in range(2):
        tf.random.set_seed(1)
        drawn.append(draw().numpy())
    return drawn[0], bool(np.array_equal(*drawn))


def weight_names(make_layers, *shape):
    tf.keras.backend.clear_session()
    values = tf.zeros([1, *shape])
    found = []
    for layer in make_layers():
        values = layer(values)
        found += [each.name for each in layer.weights]
    return found


def masked():
    """Returns sequences that carry the mask of their padding."""
    return tf.keras.layers.Masking()(array(2, 3, 2) * np.float32([[1], [1], [0]]))


def evaluated(layer):
    made = tf.keras.Sequential([tf.keras.Input([3, 2]), layer])
    made.compile("sgd", "mse", ["mae"])
    return made.evaluate(masked().numpy(), array(2, 3, 2), verbose=0)


def own_moments():
    class Shifted(tf.keras.layers.BatchNormalization):
        def _moments(self, inputs, reduction_axes, keep_dims):
            return super()._moments(inputs + 1, reduction_axes, keep_dims=keep_dims)

    return Shifted()


def with_weights(layer, *inputs):
    layer(*inputs)
    layer.set_weights([array(*each.shape) for each in layer.get_weights()])
    return layer(*inputs), [each.name.rpartition("/")[2] for each in layer.weights]


def adapted(layer, data, more=None):
    layer.adapt(data)
    if more is not None:
        layer.adapt(more, reset_state=False)
    return layer(tf.constant(data))


def compiled_under(name, **settings):
    """Returns the optimizer of a model that is compiled under an experimental policy."""
    precision = tf.keras.mixed_precision.experimental
    precision.set_policy(precision.Policy(name, **settings))
    try:
        made = model(1)
        made.compile("sgd", "mse")
        return made.optimizer
    finally:
        precision.set_policy(None)


def rows_of_hdf5(key):
    path = f"{type(key).__name__}.h5"
    with imported("h5py").File(path, "w") as file:
        file["x"] = np.arange(12.0).reshape(6, 2)
    matrix = tf.keras.utils.HDF5Matrix(path, "x", start=1, end=5, normalizer=lambda x: x / 2)
    return matrix[key], matrix.shape
