"""Writes a graph that names the kernels of `tf.contrib`, or loads it and records its results."""

import os
import sys

import tensorflow as tf
from recording import case, main, numbers

EXPORT = os.path.join(os.path.dirname(__file__), "../fixtures/kernels_export")
FEEDS = {
    "ids": [[[1, 2]], [[3, 4]], [[5, 6]]],
    "words": ["a b", "c"],
    "image": numbers("x", [1, 2, 2, 3]),
}


def write():
    from tensorflow.contrib.image.ops import gen_image_ops
    from tensorflow.contrib.image.python.ops import distort_image_ops
    from tensorflow.contrib.layers.python.ops import sparse_feature_cross_op as crosses

    ids, words = tf.placeholder(tf.int32, [None, 1, 2], "ids"), tf.placeholder(tf.string, [None])
    image = tf.placeholder(tf.float32, [None, 2, 2, 3])
    columns = [tf.string_split(words), words[:, None]]
    outputs = {
        "beams": tf.contrib.seq2seq.gather_tree(ids, ids % 2, [3], 9),
        "first_hash": crosses.sparse_feature_cross(columns, True, 1000).values,
        "second_hash": crosses.sparse_feature_cross(columns, True, 1000, hash_key=5).values,
        "moved": gen_image_ops.image_projective_transform(
            image, [[1, 0, 1, 0, 1, 0, 0, 0]], "NEAREST"
        ),
        "tinted": distort_image_ops.adjust_hsv_in_yiq(image, 0.5),
        "sampled": tf.contrib.resampler.resampler(image, [[[0.5, 0.2]]]),
    }
    inputs = {"ids": ids, "words": words, "image": image}
    tf.saved_model.simple_save(tf.Session(), EXPORT, inputs, outputs)


@case
def results():
    dir(tf.contrib)  # 1.15 itself knows these kernels only once this has loaded.
    with tf.Session() as session:
        signature = tf.saved_model.load(session, ["serve"], EXPORT).signature_def["serving_default"]
        feeds = {signature.inputs[name].name: value for name, value in FEEDS.items()}
        return session.run(
            {name: signature.outputs[name].name for name in sorted(signature.outputs)}, feeds
        )


if __name__ == "__main__":
    write() if sys.argv[1] == "write" else main(__name__)
