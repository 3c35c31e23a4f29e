"""Times one of the jobs, on any TensorFlow from 1.15 on. Only ESTIMATOR_KIT brings us in.

Every reading is in batches per second, and leaves out the first batches, which hold the set-up.
"""

import importlib
import os
import time

import tensorflow.compat.v1 as tf

WARM_BATCHES = 3
SMALL_BATCH = 1
SECONDS = 1
"""How long an evaluation or a prediction is timed."""


class Clock(tf.train.SessionRunHook):
    """Notes when each step ends, and optionally stops the run after some seconds."""

    def __init__(self, seconds=float("inf")):
        self.times, self._seconds = [], seconds

    def tick(self):
        """Notes the time, and returns whether it is up."""
        self.times.append(time.perf_counter())
        timed = self.times[WARM_BATCHES : WARM_BATCHES + 3]
        return len(timed) == 3 and self.times[-1] - timed[0] > self._seconds

    def after_run(self, context, values):
        if self.tick():
            context.request_stop()

    def speed(self):
        timed = self.times[WARM_BATCHES:]
        return (len(timed) - 1) / (timed[-1] - timed[0])


def load(folder, name):
    """Returns the job's module, its Estimator, and a function that makes its input_fns."""
    tf.disable_v2_behavior()
    job = importlib.import_module(f"benchmarks.speed.jobs.{name}")
    data = f"{folder}.data"
    job.write_data(data)

    def input_fn(batch_size, training):
        return lambda params: job.examples(data, batch_size, training)

    return job, job.estimator(folder), input_fn


def best_rate(folder):
    """Returns the floating-point operations per second of a large product."""
    with tf.Graph().as_default(), tf.Session() as session:
        matrix = tf.Variable(tf.ones([2048, 2048]))
        total, times = tf.reduce_sum(matrix @ matrix), []
        session.run(matrix.initializer)
        for _ in range(8):
            began = time.perf_counter()
            session.run(total)
            times.append(time.perf_counter() - began)
    return {"rate": 2 * 2048**3 / min(times)}


def every_call(folder, name, only_training=False):
    job, estimator, input_fn = load(folder, name)
    clock = Clock()
    estimator.train(input_fn(job.BATCH, True), [clock], steps=job.STEPS)
    readings = {"train": clock.speed(), "operations": job.OPERATIONS}
    if only_training:
        return readings
    for size, batch_size in (("small", SMALL_BATCH), ("large", job.LARGE_BATCH)):
        batches, evaluating, predicting = (
            input_fn(batch_size, False),
            Clock(SECONDS),
            Clock(SECONDS),
        )
        estimator.evaluate(batches, hooks=[evaluating])
        for _ in estimator.predict(batches, hooks=[predicting]):
            pass
        readings[f"evaluate, {size}"] = evaluating.speed()
        readings[f"predict, {size}"] = predicting.speed()
        readings[f"Predictor, {size}"] = _serving_speed(estimator, batches, batch_size)
    return readings


def _serving_speed(estimator, input_fn, batch_size):
    """Exports the model, and calls it on one batch of raw features, again and again."""
    with tf.Graph().as_default():
        batch = input_fn({})
        if not isinstance(batch, tuple):
            batch = tf.data.make_one_shot_iterator(batch).get_next()
        features = batch[0] if isinstance(batch, tuple) else batch
        with tf.train.MonitoredSession() as session:
            request = session.run(features)
    receiver = tf.estimator.export.build_raw_serving_input_receiver_fn(features)
    export = estimator.export_saved_model(os.path.join(estimator.model_dir, "export"), receiver)
    predict, clock = _predictor(export.decode(), batch_size), Clock(SECONDS)
    while not clock.tick():
        predict(request)
    return clock.speed()


def _predictor(export, batch_size):
    """Returns our Predictor, or on stock TensorFlow what contrib's did: a run of a session."""
    if "ESTIMATOR_KIT" in os.environ:
        from estimator_kit import Predictor

        return Predictor(export, batch_size=batch_size)
    session = tf.Session(graph=tf.Graph())
    signatures = tf.saved_model.load(session, ["serve"], export).signature_def
    signature = signatures.get("predict") or signatures["serving_default"]
    outputs = {key: each.name for key, each in signature.outputs.items()}
    return lambda request: session.run(
        outputs, {each.name: request[key] for key, each in signature.inputs.items()}
    )
