"""Takes Estimators and heads through training, evaluation, prediction and export."""

import glob
import os

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_estimator.python.estimator.canned import head, saved_model_estimator

from tests.differential.families.estimators import columns

v1 = tf.compat.v1
TAGS = [[1, 0, 1], [0, 0, 0], [1, 1, 1], [0, 1, 0]]


def predicted(estimator):
    """Returns the predictions and signatures of an Estimator's model_fn, and its variables."""
    with tf.Graph().as_default():
        spec = estimator.model_fn(columns.features(), None, "infer", estimator.config)
        with columns.started() as session:
            names = sorted(columns.named(v1.global_variables()))
            return session.run(spec.predictions), _signatures(spec.export_outputs), names


def trained(estimator, labels=(1, 0, 1, 1), steps=3):
    """Returns the losses of the last three steps, and all variables after them."""
    with tf.Graph().as_default():
        spec = _spec(estimator, "train", labels)
        hooks = spec.training_chief_hooks
        for hook in hooks:  # SDCA's moves its results into the weights.
            hook.begin()
        with columns.started() as session:
            losses = []
            for _ in range(steps):
                losses.append(session.run(spec.loss))
                session.run(spec.train_op)
                for hook in hooks:
                    session.run(hook.before_run(None).fetches)
            return losses[-3:], session.run(columns.named(v1.global_variables()))


def evaluated(estimator, labels=(1, 0, 1, 1)):
    with tf.Graph().as_default():
        return _evaluation(_spec(estimator, "eval", labels))


def _spec(estimator, mode, labels):
    v1.train.create_global_step()
    return estimator.model_fn(columns.features(), tf.constant(labels), mode, estimator.config)


def _evaluation(spec):
    metrics = {
        key: (x.result(), x.updates) if hasattr(x, "result") else x
        for key, x in spec.eval_metric_ops.items()
    }
    with columns.started() as session:
        columns.run(session, [update for _, update in metrics.values()])
        return session.run([spec.loss, {key: value for key, (value, _) in metrics.items()}])


def _signatures(export_outputs):
    return {key: type(output).__name__ for key, output in (export_outputs or {}).items()}


def old_head():
    """Returns a head for the optimizers of 1.x, as `tf.contrib.estimator` made them."""
    return head._regression_head()  # noqa: SLF001


def headed(head, labels):
    """Returns a head's predictions, signatures, loss and metrics."""
    with tf.Graph().as_default():
        logits = np.linspace(-2, 3, 4 * head.logits_dimension, dtype="float32").reshape(4, -1)
        given = columns.features()
        labels = given[labels] if isinstance(labels, str) else labels
        labels = labels if hasattr(labels, "indices") else _constants(labels)
        prediction = head.create_estimator_spec(given, "infer", tf.constant(logits))
        spec = head.create_estimator_spec(given, "eval", tf.constant(logits), labels)
        with columns.started() as session:
            predictions = {str(k): x for k, x in session.run(prediction.predictions).items()}
        return predictions, _signatures(prediction.export_outputs), _evaluation(spec), head.name


def _constants(labels):
    if isinstance(labels, dict):
        return {key: tf.constant(each) for key, each in labels.items()}
    return tf.constant(labels)


def line(features, labels, mode):
    """A model_fn that fits a line."""
    slope = v1.get_variable("slope", initializer=0.5)
    predictions = features["x"] * slope
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, {"y": predictions})
    loss = tf.reduce_mean((predictions - labels) ** 2)
    step = v1.train.GradientDescentOptimizer(0.1).minimize(loss, v1.train.get_global_step())
    metrics = {"mean": v1.metrics.mean(predictions)}
    return tf.estimator.EstimatorSpec(mode, {"y": predictions}, loss, step, metrics)


def tpu_line(features, labels, mode, params):
    spec = line(features, labels, mode)
    metrics = (lambda y: {"mean": v1.metrics.mean(y)}, [spec.predictions["y"]])
    return v1.estimator.tpu.TPUEstimatorSpec(mode, *spec[1:4], metrics)


def points(params=None):
    x = np.float32([[1], [2]])
    return tf.data.Dataset.from_tensors(({"x": x}, 2 * x)).repeat(8)


def receiver():
    x = v1.placeholder(tf.float32, [None, 1], "x")
    return tf.estimator.export.ServingInputReceiver({"x": x}, {"x": x})


def config(config_class=tf.estimator.RunConfig, **options):
    return config_class(model_dir="model", session_config=columns.plain_config(), **options)


def fitter(**options):
    return tf.estimator.Estimator(line, config=config(**options))


def whole(estimator, input_fn=points):
    """Returns all that an Estimator's own methods give, and the files that they leave."""
    estimator.train(input_fn, steps=3)
    return {
        "variables": {
            x: estimator.get_variable_value(x)
            for x in estimator.get_variable_names()
            if "OBJECT" not in x
        },
        "evaluation": estimator.evaluate(input_fn, steps=2),
        "prediction": next(estimator.predict(input_fn)),
        "files": files(estimator.model_dir),
    }


def files(folder="model"):
    return sorted(x for x in os.listdir(folder) if "tfevents" not in x)


def exported(estimator, receiver_fn=receiver, input_fn=points):
    """Returns the signatures of an Estimator's export."""
    folder = estimator.train(input_fn, steps=1).export_saved_model("export", receiver_fn)
    with open(os.path.join(folder, b"saved_model.pb"), "rb") as file:
        (graph,) = saved_model_pb2.SavedModel.FromString(file.read()).meta_graphs
    return {key: signature(each) for key, each in graph.signature_def.items()}


def signature(definition):
    def tensors(infos):
        return {
            k: [x.name, x.dtype, [d.size for d in x.tensor_shape.dim]] for k, x in infos.items()
        }

    return definition.method_name, tensors(definition.inputs), tensors(definition.outputs)


def received(make_receiver):
    """Returns the names, dtypes and shapes of a receiver's tensors."""
    with tf.Graph().as_default():
        made = make_receiver()
        tensors = tf.nest.flatten(made.receiver_tensors)
        features = made.features if isinstance(made.features, dict) else {"": made.features}
        kinds = {key: (x.dtype, x.shape.ndims) for key, x in features.items()}
        return [(x.name, x.dtype, x.shape) for x in tensors], kinds, sorted(made.receiver_tensors)


def text():
    return {"text": v1.placeholder(tf.string, [None], "text")}


def exports_after(exporter, *losses, first_step=0):
    """Returns which of these evaluations an exporter exports, the last being final."""
    estimator = fitter()
    estimator.export_saved_model = _export_a_folder
    paths = []
    for step, loss in enumerate(losses, first_step):
        write_evaluations({step: loss})
        result = {"loss": np.float32(loss), "global_step": step}
        is_final = step == len(losses) - 1
        paths.append(exporter.export(estimator, "export", "checkpoint", result, is_final))
    return [bool(each) for each in paths], sorted(_exports_in("export")), exporter.name


def _export_a_folder(base, *_, **__):
    path = os.path.join(base, str(max(_exports_in(base), default=10**9) + 1))
    os.makedirs(path)
    return path


def _exports_in(base):
    return [int(os.path.basename(each)) for each in glob.glob(f"{base}/*")]


def write_evaluations(losses):
    with tf.Graph().as_default():
        suffix = f".{max(losses)}"
        with v1.summary.FileWriter("model/eval", filename_suffix=suffix) as writer:
            for step, loss in losses.items():
                value = v1.Summary.Value(tag="loss", simple_value=loss)
                writer.add_summary(v1.Summary(value=[value]), step)


def stopped_by(make_hook, *args, **options):
    """Returns the step at which an early-stopping hook ends training."""
    write_evaluations({1: 3.0, 2: 2.0, 3: 2.0, 4: 2.5})
    estimator = fitter()
    hook = make_hook(estimator, *args, run_every_secs=None, run_every_steps=2, **options)
    return estimator.train(points, [hook]).get_variable_value("global_step")


def resumed(hook_class):
    """Returns the slope and the files after two runs of two steps, on points that all differ."""

    def input_fn():
        xs = tf.data.Dataset.range(9).map(lambda x: tf.cast([[x]], tf.float32))
        return xs.map(lambda x: ({"x": x}, 2 * x))

    estimator = fitter()
    for _ in range(2):
        estimator.train(input_fn, [hook_class(estimator)], steps=2)
    return estimator.get_variable_value("slope"), files()


def settings(run_config):
    """Returns the public properties that a RunConfig has had since 1.15."""
    names = (
        "master evaluation_master is_chief num_ps_replicas num_worker_replicas task_id task_type "
        "global_id_in_cluster tf_random_seed save_summary_steps save_checkpoints_secs protocol "
        "save_checkpoints_steps keep_checkpoint_max keep_checkpoint_every_n_hours model_dir "
        "log_step_count_steps service session_creation_timeout_secs session_config"
    )
    found = {name: str(getattr(run_config, name)) for name in names.split()}
    return found, run_config.cluster_spec.as_dict()


def as_task(make_config, kind, index=0):
    """Returns the settings of a task in a cluster. Nothing is started or contacted."""
    jobs = f'"{"master" if kind == "master" else "chief"}": ["localhost:1"], "ps": ["localhost:2"]'
    cluster = f'{{{jobs}, "worker": ["localhost:3", "localhost:4"]}}'
    task = f'{{"type": "{kind}", "index": {index}}}'
    os.environ["TF_CONFIG"] = f'{{"cluster": {cluster}, "task": {task}}}'
    try:
        return make_config()
    finally:
        del os.environ["TF_CONFIG"]


def _unit():
    return tf.keras.layers.Dense(1, kernel_initializer="ones", name="unit")


def _compiled(model, optimizer=None):
    model.compile(optimizer or v1.train.GradientDescentOptimizer(0.1), "mse", ["mae"])
    return model


def functional(optimizer=None):
    x = tf.keras.Input([1], name="x")
    model = _compiled(tf.keras.Model(x, _unit()(x)), optimizer)
    model.set_weights([np.float32([[0.25]]), np.float32([0.5])])
    return model


def sequential():
    layers = [v1.keras.layers.DenseFeatures([columns.fc.numeric_column("x")]), _unit()]
    return _compiled(tf.keras.Sequential(layers, "stack"))


class _Subclassed(tf.keras.Model):
    def __init__(self, scale):
        super().__init__(name="own")
        self.scale = scale
        self.unit = _unit()

    def call(self, inputs):
        return self.unit(inputs) * self.scale()


def subclassed():
    """Returns a model that has no configuration."""
    return _compiled(_Subclassed(lambda: 0.5))


def numbered_points():
    return points().map(lambda features, labels: ({"input_1": features["x"]}, labels))


def from_an_export():
    """Returns what an Estimator that is made of an export gives, before and after training."""
    build = tf.estimator.experimental.build_raw_supervised_input_receiver_fn
    with tf.Graph().as_default():
        labelled = build({"x": tf.zeros([2, 1])}, tf.zeros([2, 1]))
    modes = {"train": labelled, "eval": labelled, "infer": receiver}
    original = tf.estimator.Estimator(line, "original").train(points, steps=1)
    folder = original.experimental_export_all_saved_models("export", modes)
    estimator = saved_model_estimator.SavedModelEstimator(folder, "model")
    return estimator.latest_checkpoint() is None, estimator.evaluate(points), whole(estimator)
