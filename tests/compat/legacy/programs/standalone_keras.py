"""Uses every layer, loss, metric and optimizer of standalone Keras, and its ways to train and save.

It runs on each release from 2.0 to 2.3, and leaves out what that release lacks.
"""

import inspect
import os
import pathlib
import pickle
import sys
import warnings

import h5py
import keras
import numpy as np
import recording
import tensorflow as tf
from keras import backend as K
from keras import callbacks, layers, models
from keras.preprocessing import image, sequence, text
from recording import case, numbers

warnings.simplefilter("ignore")
RELEASE = tuple(map(int, keras.__version__.split(".")))  # noqa: RUF048
OLD_FILE = pathlib.Path(__file__).parents[1] / f"fixtures/keras_{keras.__version__}.h5"
IS_OLD_STACK = not os.environ.get("ESTIMATOR_KIT")
if IS_OLD_STACK and RELEASE < (2, 3):
    # With its reference variables, a weight's update races with the gradients that read it.
    tf.enable_resource_variables()
VECTOR, STEPS, IMAGE, VOLUME = (3,), (4, 3), (5, 5, 2), (4, 4, 4, 2)
X, Y = numbers("x", (8, 3)), numbers("y", (8, 2))

# For each shape of input, the layers to try and their arguments.
LAYERS = {
    VECTOR: """Dense(2,activation='relu',kernel_regularizer='l2',kernel_constraint='unit_norm')
        Activation('softmax') ActivityRegularization(0.1,0.2) BatchNormalization() ELU() LeakyReLU()
        PReLU() ReLU(0.5) Softmax() ThresholdedReLU(0.2) RepeatVector(2) Reshape((3,1))
        Lambda(K.square) Dropout(0.) AlphaDropout(0.) GaussianDropout(0.) GaussianNoise(0.)
        Highway() MaxoutDense(2)""",
    STEPS: """Conv1D(2,2,padding='causal',dilation_rate=2) SeparableConv1D(2,2) Cropping1D()
        LocallyConnected1D(2,2) UpSampling1D() ZeroPadding1D() MaxPooling1D() AveragePooling1D()
        GlobalMaxPooling1D() GlobalAveragePooling1D() Permute((2,1)) Flatten() Masking()
        SpatialDropout1D(0.) BatchNormalization(axis=1) SimpleRNN(2) GRU(2,go_backwards=True)
        LSTM(2,return_sequences=True) LSTM(2,unroll=True,implementation=2)
        RNN([LSTMCell(2),GRUCell(2),SimpleRNNCell(2)]) Bidirectional(GRU(2))
        TimeDistributed(Dense(2))""",
    IMAGE: """Conv2D(2,3,strides=2,padding='same') Convolution2D(4,3,3) SeparableConv2D(2,2)
        Conv2DTranspose(2,2,strides=2) DepthwiseConv2D(2) LocallyConnected2D(2,4) Cropping2D(1)
        UpSampling2D() UpSampling2D(interpolation='bilinear') ZeroPadding2D() MaxPooling2D()
        AveragePooling2D(padding='same') GlobalMaxPooling2D() GlobalAveragePooling2D()
        SpatialDropout2D(0.) BatchNormalization() Conv2D(2,2,data_format='channels_first')""",
    VOLUME: """Conv3D(2,2) Conv3DTranspose(2,2) ConvLSTM2D(2,2) Cropping3D() UpSampling3D()
        ZeroPadding3D() MaxPooling3D() AveragePooling3D() GlobalMaxPooling3D()
        GlobalAveragePooling3D() SpatialDropout3D(0.)""",
}
MERGES = "Add() Subtract() Multiply() Average() Maximum() Minimum() Concatenate() Dot(1,True)"


def summary(values):
    """Returns one number for each array, which depends on each element and its place."""
    flat = [np.float64(each).ravel() for each in values]
    return [round(float(each @ np.cos(np.arange(each.size))), 6) for each in flat]


def with_known_weights(model):
    shapes = [each.shape for each in model.get_weights()]
    values = [numbers(f"weight {index}", shape) for index, shape in enumerate(shapes)]
    model.set_weights([abs(each) if each.ndim == 1 else each for each in values])
    return model


def network(optimizer="sgd", **settings):
    stack = [layers.Dense(3, input_shape=VECTOR), layers.BatchNormalization(), layers.Dense(2)]
    model = with_known_weights(models.Sequential(stack))
    model.compile(optimizer, "mse", **settings)
    return model


def trained_once(model, inputs):
    outputs = with_known_weights(model).predict(inputs)
    model.compile("sgd", "mse")
    loss = model.train_on_batch(inputs, numbers("target", outputs.shape))
    names = [each.name for each in model.weights]
    return outputs.shape, " ".join(names), summary([outputs, loss, *model.get_weights()])


def layer_results(calls, shape, count=1):
    results = {}
    for call in calls.split():
        K.clear_session()
        try:
            layer = eval(call, {**vars(layers), "K": K})
        except (NameError, TypeError):  # This release lacks the layer or an argument.
            continue
        given = layers.Input(shape)
        inputs = [layers.Dense(shape[-1])(given) for _ in range(count)]
        model = models.Model(given, layer(inputs if count > 1 else inputs[0]))
        results[call] = trained_once(model, numbers("input", (2, *shape)))
    return results


@case
def every_layer():
    return [
        *(layer_results(x, shape) for shape, x in LAYERS.items()),
        layer_results(MERGES, VECTOR, 2),
    ]


@case
def masks_and_states():
    words = np.array([[1, 2, 0, 0], [3, 1, 2, 4]])
    masked = [layers.Embedding(5, 3, mask_zero=True), layers.LSTM(2, return_sequences=True)]
    stateful = models.Sequential([layers.GRU(2, stateful=True, batch_input_shape=(2, *STEPS))])
    with_known_weights(stateful)
    twice = [stateful.predict(numbers("input", (2, *STEPS)), batch_size=2) for _ in range(2)]
    return trained_once(models.Sequential(masked), words), summary(twice)


def functions_of_labels(module):
    labels, scores = np.float32(np.eye(6)[[0, 2, 1, 1]]), abs(numbers("scores", (4, 6)))
    results = {}
    for name, function in sorted(vars(module).items()):
        is_of_labels = (
            inspect.isfunction(function) and "y_pred" in function.__code__.co_varnames[:2]
        )
        if is_of_labels:
            given = np.float32([[0], [2], [1], [1]]) if "sparse" in name else labels
            logits = K.constant(scores)
            kinds = [logits, K.softmax(logits), K.sigmoid(logits)]
            results[name] = summary(K.eval(function(K.constant(given), x)) for x in kinds)
    return results


@case
def losses_and_metrics():
    return functions_of_labels(keras.losses), functions_of_labels(keras.metrics)


@case
def metrics_with_state():
    names = """AUC Accuracy BinaryAccuracy BinaryCrossentropy CategoricalAccuracy CategoricalHinge
        CategoricalCrossentropy CosineSimilarity FalseNegatives FalsePositives Hinge KLDivergence
        LogCoshError MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError Poisson
        MeanSquaredLogarithmicError Precision Recall RootMeanSquaredError SquaredHinge
        TrueNegatives TruePositives"""
    if RELEASE < (2, 3):
        return None
    metrics = [getattr(keras.metrics, name)() for name in names.split()]
    model = models.Sequential([layers.Dense(2, activation="sigmoid", input_shape=VECTOR)])
    with_known_weights(model).compile("sgd", keras.losses.Huber(), metrics)
    return dict(zip(model.metrics_names, summary(model.evaluate(X, np.float32(Y > 0), 3, 0))))


@case
def every_optimizer():
    results = {}
    for name in ("SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam"):
        K.clear_session()
        # No `decay`: on 1.15, which step SGD reads for it changes from run to run.
        settings = {"SGD": {"momentum": 0.9, "nesterov": True}}.get(name, {})
        model = models.Sequential([layers.Dense(3, input_shape=VECTOR), layers.Dense(2)])
        optimizer = getattr(keras.optimizers, name)(lr=0.1, clipnorm=0.5, **settings)
        with_known_weights(model).compile(optimizer, "mse")
        model.fit(X, Y, 4, 2, verbose=0, shuffle=False)
        results[name] = summary(model.get_weights())
    return results


@case
def fitting_with_callbacks():
    model = network(metrics=["mae"])
    np.random.seed(0)
    used = [
        callbacks.TensorBoard("logs", histogram_freq=1),
        callbacks.ModelCheckpoint("best.h5", save_best_only=True),
        callbacks.CSVLogger("log.csv"),
        callbacks.EarlyStopping(patience=9),
        callbacks.ReduceLROnPlateau(),
        callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch)),
    ]
    log = model.fit(X, Y, 3, 3, 0, used, validation_data=(X, Y), sample_weight=abs(X[:, 0])).history
    events = tf.train.summary_iterator(str(next(pathlib.Path("logs").iterdir())))
    tags = sorted({value.tag for event in events for value in event.summary.value})
    best = models.load_model("best.h5").predict(X)
    return {name: summary([x]) for name, x in log.items()}, " ".join(tags), summary([best])


@case
def fitting_on_generators():
    class Batches(keras.utils.Sequence):
        def __len__(self):
            return 2

        def on_epoch_end(self):
            pass

        def __getitem__(self, index):
            return X[index::2], Y[index::2]

    model = network()
    model.fit_generator(((X, Y) for _ in range(99)), 3, verbose=0)
    return summary([model.evaluate_generator(Batches(), 2), model.predict_generator(Batches(), 2)])


def resumed(path):
    model = models.load_model(str(path))
    model.train_on_batch(X, Y)
    fresh = network()
    fresh.load_weights(str(path))
    with h5py.File(str(path), "r") as file:
        names = [name.decode("utf8") for name in file["model_weights"].attrs["layer_names"]]
    return names, summary([model.predict(X), fresh.predict(X)])


@case
def files():
    model = network("adam")
    model.train_on_batch(X, Y)
    model.save("saved.h5")
    if IS_OLD_STACK and not OLD_FILE.exists():
        model.save(str(OLD_FILE))
    rebuilt = [models.model_from_json(model.to_json()), models.model_from_yaml(model.to_yaml())]
    if RELEASE >= (2, 2, 3):
        rebuilt.append(pickle.loads(pickle.dumps(model)))
    outputs = summary(with_known_weights(each).predict(X) for each in rebuilt)
    return resumed("saved.h5"), resumed(OLD_FILE), outputs, type(model).__module__


@case
def several_gpus():
    """Runs two replicas on the CPU, as Keras's sessions place what has no device softly."""
    if RELEASE < (2, 1):
        return None
    module = sys.modules[keras.utils.multi_gpu_model.__module__]
    module._get_available_devices = lambda: ["/cpu:0", "/gpu:0", "/gpu:1"]
    model = models.Sequential([layers.Dense(2, input_shape=VECTOR)])
    return trained_once(keras.utils.multi_gpu_model(model, 2), X)


@case
def an_application():
    model = keras.applications.MobileNet((128, 128, 3), 0.25, weights=None, include_top=False)
    pixels = keras.applications.mobilenet.preprocess_input(numbers("pixels", (1, 128, 128, 3)))
    first_block = with_known_weights(models.Model(model.input, model.layers[9].output))
    return len(model.layers), model.count_params(), summary([first_block.predict(pixels).mean(1)])


@case
def preprocessing():
    tokenizer = text.Tokenizer()
    tokenizer.fit_on_texts(["a b b", "c c c b"])
    tokenizer = pickle.loads(pickle.dumps(tokenizer))
    padded = sequence.pad_sequences(tokenizer.texts_to_sequences(["a b", "c"]))
    augmenter = image.ImageDataGenerator(rotation_range=30, zoom_range=0.2, horizontal_flip=True)
    batch = next(augmenter.flow(numbers("pixels", (2, 6, 6, 3)), seed=1))
    resized = image.img_to_array(image.array_to_img(batch[0]))
    return padded, type(tokenizer).__module__, summary([batch, resized])


@case
def in_a_model_fn():
    def model_fn(features, labels, mode):
        K.set_learning_phase(int(mode == "train"))
        norm = layers.BatchNormalization()
        inputs = layers.Dense(2, kernel_initializer="ones")(features)
        loss = tf.losses.mean_squared_error(labels, norm(inputs))
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=tf.group(step, *norm.updates))

    def input_fn():
        return tf.data.Dataset.from_tensors((X, Y)).repeat(2)

    estimator = tf.estimator.Estimator(model_fn).train(input_fn)
    return estimator.get_variable_names(), summary([estimator.evaluate(input_fn)["loss"]])


if __name__ == "__main__":
    # Keras keeps one session, for the default graph.
    recording.main(__name__, fresh_start=K.clear_session)
