import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import drawn, read

Dataset = tf.data.Dataset


def test_dicts_as_tfds_gives_them(caplog):
    def pets():
        return Dataset.range(1, 4).map(
            lambda i: {
                "image": tf.fill([i, 2 * i, 3], tf.cast(50 * i, tf.uint8)),
                "file_name": tf.as_string(i),
                "vet": {"cost": tf.cast(i, tf.float64)},
                "label": i % 2,
            }
        )

    found = read(pets, image_size=2)
    assert found.keys() == {"image", "vet/cost", "labels"}
    assert_array_equal(found["image"].reshape(3, 12), np.uint8([[50], [100], [150]]).repeat(12, 1))
    assert_array_equal(found["vet/cost"], np.float32([1, 2, 3]), strict=True)
    assert "'file_name'" in caplog.text
    with pytest.raises(UsageError, match=r"features\['image'\] the shape \(None, None, 3\)"):
        open_source(pets)
    with pytest.raises(UsageError, match=r"features\['file_name'\] has dtype string"):
        read(pets, features="file_name")


def test_a_generator_of_sequences_with_weights():
    def sequences():
        specs = (tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32), tf.TensorSpec([]))
        rows = [([1], 0, 0.5), ([1, 2, 3], 1, 2.0), ([], 4, 1.0)]
        return Dataset.from_generator(lambda: iter(rows), output_signature=specs)

    source = open_source(sequences, sequence_length=2)
    found = read(source)
    assert_array_equal(found["inputs"], [[1, 0], [1, 2], [0, 0]])
    assert_array_equal(found["inputs_mask"], found["inputs"] > 0)
    assert_array_equal(found["example_weight"], [0.5, 2, 1])
    assert (source.num_examples, source.truncated) == (3, {"inputs": 1})


def test_an_endless_dataset_trains_but_cannot_be_counted():
    def endless():
        return Dataset.range(5).map(lambda i: (i, i)).repeat()

    assert set(drawn(endless, 20, shuffle_buffer=10)) == set(range(5))
    with pytest.raises(UsageError, match=r"endless\(\) never ends"):
        _ = open_source(endless).num_examples
    assert open_source(endless, limit=7).num_examples == 7


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: [1, 2], "returned list"),
        (lambda params: None, "Cannot call <lambda> as a Dataset factory"),
        (lambda: Dataset.range(0), "no examples"),
        (lambda: Dataset.range(5).batch(2), "single examples, not batches"),
        (lambda: Dataset.range(5).map(lambda i: (i, {"a": i})), "one tensor of labels"),
        (lambda: tf.data.TextLineDataset("nowhere.txt").map(tf.strings.length), "nowhere.txt"),
    ],
)
def test_mistakes(data, message):
    with pytest.raises(UsageError, match=message):
        open_source(data)


def test_a_dataset_itself_is_explained():
    with pytest.raises(UsageError, match="Give a function"):
        open_source(Dataset.range(3))
