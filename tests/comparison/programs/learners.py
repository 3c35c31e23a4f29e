"""Uses the Estimators of `tf.contrib.learn`: a canned one, and one with a model_fn and arrays."""

import sys
import tempfile

import numpy as np
import tensorflow as tf

learn = tf.contrib.learn
X = np.random.RandomState(0).randn(12, 3).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int32)
IS_PLANTED = "--plant" in sys.argv and sys.version_info >= (3, 8)  # On the new side only.


def input_fn():
    return {"x": tf.constant(X)}, tf.constant(Y)


def model_fn(features, labels):
    predictions = tf.layers.dense(features, 1)[:, 0]
    loss = tf.losses.mean_squared_error(labels, predictions)
    optimizer = tf.train.GradientDescentOptimizer(0.2 if IS_PLANTED else 0.1)
    return predictions, loss, optimizer.minimize(loss, tf.train.get_global_step())


columns = [tf.contrib.layers.real_valued_column("x", 3)]
canned = learn.DNNClassifier([4], columns).fit(input_fn=input_fn, steps=20)
assert canned.evaluate(input_fn=input_fn, steps=1)["global_step"] == 20
assert len(list(canned.predict_classes(input_fn=input_fn))) == len(X)
features = tf.contrib.layers.create_feature_spec_for_parsing(columns)
canned.export_savedmodel(tempfile.mkdtemp(), learn.build_parsing_serving_input_fn(features))

own = learn.SKCompat(learn.Estimator(model_fn))
own.fit(X, Y.astype(np.float32), batch_size=4, steps=20)
assert own.predict(X, batch_size=5).shape == Y.shape
