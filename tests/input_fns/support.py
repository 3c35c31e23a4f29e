"""Writes data with TensorFlow's and Pillow's own writers, and reads it back through an input_fn."""

import io

import numpy as np
import tensorflow as tf
from PIL import Image

import input_fns

RANDOM_PIXELS = np.random.default_rng(0).integers(0, 256, (12, 6, 5, 3), dtype=np.uint8)


def example(**values):
    def feature(value):
        if isinstance(value, bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
        flat = np.ravel(value)
        if flat.dtype.kind == "f" and flat.size:
            return tf.train.Feature(float_list=tf.train.FloatList(value=flat))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=flat.astype(int)))

    named = {name.replace("__", "/"): feature(value) for name, value in values.items()}
    return tf.train.Example(features=tf.train.Features(feature=named)).SerializeToString()


def write_records(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)


def numbered_records(numbers):
    return [example(x=number, label=number % 3) for number in numbers]


def write(path, content):
    tf.io.gfile.makedirs(str(path).rpartition("/")[0])
    with tf.io.gfile.GFile(str(path), "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return str(path)


def encoded(image, kind="PNG", **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def read(data, preprocess=None, **settings):
    """Returns all of the real examples as one dict of arrays, with any labels under "labels"."""
    source = input_fns.open_source(data, **settings)
    input_fn = input_fns.input_fn_builder(source, training=False, preprocess=preprocess)
    dataset = input_fn({"batch_size": 4})
    assert all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(dataset.element_spec))
    batches = [
        batch[0] | {"labels": batch[1]} if isinstance(batch, tuple) else batch
        for batch in dataset.as_numpy_iterator()
    ]
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    is_real = joined.pop(input_fns.MASK_KEY) > 0
    return {name: rows[is_real] for name, rows in joined.items()}


def drawn(source, batches, batch_size=4, **options):
    """Returns the lone feature of the first training batches, as a list."""
    dataset = input_fns.input_fn_builder(source, training=True, **options)(
        {"batch_size": batch_size}
    )
    return [x for batch in dataset.take(batches) for x in batch[0]["inputs"].numpy().tolist()]


def served(source, preprocess=None, **raw):
    """Returns the features that an export would hand to the model."""
    input_fn = input_fns.input_fn_builder(source, training=True, preprocess=preprocess)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        receiver = input_fn.serving_input_receiver_fn()
        assert receiver.receiver_tensors.keys() == raw.keys()
        session.run(tf.compat.v1.tables_initializer())
        feeds = {receiver.receiver_tensors[name]: values for name, values in raw.items()}
        return session.run(receiver.features, feeds)
