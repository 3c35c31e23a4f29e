"""Cases for Hub and tensor2tensor. This is TensorFlow 1.x code."""

import os
import tempfile

import numpy as np
import tensorflow as tf
from original_estimators import NamedValues
from recording import case, main, numbers, run

X = numbers("x", [8, 2])


def input_fn():
    features = {"word": ["a", "b"] * 4}
    return tf.data.Dataset.from_tensors((features, np.int32(X[:, :1] > 0))).repeat(20)


@case
def hub_modules_and_columns():
    import tensorflow_hub as hub

    def embed():
        words = tf.placeholder(tf.string, [None])
        table = tf.get_variable("table", initializer=numbers("table", [5, 2]))
        hub.add_signature(
            inputs=words, outputs=tf.gather(table, tf.string_to_hash_bucket_fast(words, 5))
        )

    path = os.path.join(tempfile.mkdtemp(), "module")
    module = hub.Module(hub.create_module_spec(embed))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        module.export(path, session)
    column = hub.text_embedding_column("word", path, trainable=True)
    model = tf.estimator.DNNClassifier([2], [column]).train(input_fn, [NamedValues()], steps=3)
    loss = model.evaluate(input_fn, 1)["loss"]
    return run(hub.Module(path, name="again")(["a", "c"])), loss, model.get_variable_names()


@case
def tensor2tensor():
    from tensor2tensor.data_generators import problem_hparams
    from tensor2tensor.models import transformer

    hparams = transformer.transformer_tiny()
    hparams.parse("hidden_size=4,filter_size=4,num_heads=2,num_hidden_layers=1")
    problem = problem_hparams.test_problem_hparams(6, 6, hparams)
    ids = tf.constant([[2, 3, 4], [5, 2, 1]])[:, :, None, None]
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        model = transformer.Transformer(hparams, tf.estimator.ModeKeys.EVAL, problem)
        _, losses = model({"inputs": ids, "targets": ids, "target_space_id": tf.constant(1)})
        model.set_mode(tf.estimator.ModeKeys.PREDICT)
        decoded = model.infer({"inputs": ids}, decode_length=2, beam_size=2)
    found = run([losses["training"], decoded["outputs"], decoded["scores"]])
    return found["outputs"], sorted(found["variables"])


if __name__ == "__main__":
    main(__name__)
