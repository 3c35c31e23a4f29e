import gzip

import numpy as np
import pytest
import tensorflow as tf

import input_fns
from estimator_kit import UsageError
from tests.input_fns.support import read
from tests.support import idx_bytes, write_idx_pair

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 4, 3), dtype=np.uint8)
LABELS = np.uint8([3, 1, 4, 1, 5])


def read_all(data):
    dataset = input_fns.input_fn_builder(data, training=False)({"batch_size": 5})
    features, labels = next(dataset.as_numpy_iterator())
    return features["inputs"], labels


@pytest.mark.parametrize(
    ("images_name", "labels_name", "pack"),
    [
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz", gzip.compress),
        ("train-images.idx3-ubyte", "train-labels.idx1-ubyte", bytes),
        ("images/é t10k-images-idx3-ubyte", "images/é t10k-labels-idx1-ubyte.gz", gzip.compress),
        ("unpacked-by-a-browser-images.gz", "unpacked-by-a-browser-labels.gz", bytes),
    ],
)
@pytest.mark.parametrize("in_memory", [False, True])
def test_idx_images_are_scaled_and_find_their_labels(
    tmp_path, images_name, labels_name, pack, in_memory
):
    folder = f"ram://{tmp_path.name}" if in_memory else str(tmp_path)
    tf.io.gfile.makedirs(f"{folder}/images")
    for name, array in ((images_name, IMAGES), (labels_name, LABELS)):
        with tf.io.gfile.GFile(f"{folder}/{name}", "wb") as file:
            file.write(pack(idx_bytes(array)))
    images, labels = read_all(f"{folder}/{images_name}")
    np.testing.assert_allclose(images, IMAGES[..., None] / 255, atol=1e-7)
    np.testing.assert_array_equal(labels, LABELS)


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "float32", "float64"])
def test_other_idx_dtypes_keep_their_values(tmp_path, dtype):
    values = np.arange(-5, 5).reshape(5, 2).astype(dtype)
    (tmp_path / "images").write_bytes(idx_bytes(values))
    (tmp_path / "labels").write_bytes(idx_bytes(LABELS))
    np.testing.assert_array_equal(read_all(tmp_path / "images")[0], values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"label,pixel1\n", "not an IDX file"),
        (gzip.compress(b"<html>"), "a web page"),
        (idx_bytes(IMAGES)[:-1], "damaged .*59 of 60 bytes"),
        (idx_bytes(IMAGES)[:6], "damaged"),
        (idx_bytes(IMAGES) + b"x", "longer than its header"),
        (gzip.compress(idx_bytes(IMAGES))[:-12], "damaged"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "damaged"),
        (idx_bytes(LABELS), "holds labels"),
        (idx_bytes(IMAGES[:4]), "4 images, but .* 5 labels"),
    ],
    ids=range(10),
)
def test_bad_idx_files_are_named(tmp_path, content, message):
    path = write_idx_pair(tmp_path, "a", IMAGES, LABELS)
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(UsageError, match=f"a-images-idx3-ubyte.gz .*{message}"):
        input_fns.open_source(path)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(UsageError, match="has no data in it"):
        input_fns.open_source(tmp_path)
    with pytest.raises(UsageError, match="nothing does not exist"):
        input_fns.open_source(tmp_path / "nothing")
    path = write_idx_pair(tmp_path, "a", IMAGES, LABELS)
    (tmp_path / "a-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(UsageError, match=r"Put them in .*a-labels-idx1-ubyte\.gz"):
        input_fns.open_source(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((IMAGES, LABELS[:4]), "'inputs' has 5, labels has 4"),
        (({"name": ["a", "b"]}, [0, 1]), "Feature 'name' has dtype <U1"),
        (([[1, 2], [3]], [0, 1]), "different lengths"),
        ((IMAGES[:0], LABELS[:0]), "no examples"),
        ((1.0, 2), "single value"),
    ],
)
def test_bad_arrays(data, message):
    with pytest.raises(UsageError, match=message):
        input_fns.open_source(data)


def test_lists_of_sequences_are_padded_and_text_labels_numbered():
    train = input_fns.open_source(([[1, 2, 3], [], [4]], ["no", "yes", "no"]), sequence_length=2)
    found = read(train)
    np.testing.assert_array_equal(found["inputs"], [[1, 2], [0, 0], [4, 0]])
    np.testing.assert_array_equal(found["inputs_mask"], found["inputs"] > 0)
    assert (train.truncated, train.classes) == ({"inputs": 1}, ["no", "yes"])
    other = read(([[5]], ["yes"]), like=train)
    assert (other["inputs"].tolist(), other["labels"].tolist()) == ([[5, 0]], [1])
    with pytest.raises(UsageError, match="row 0: the label 'maybe' is not among"):
        read(([[5]], ["maybe"]), like=train)
