import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from estimator_kit import UsageError
from input_fns import input_fn_builder, open_source
from tests.input_fns.support import drawn, read, served, write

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


def reviews():
    texts = {"title": ["ab", "c"], "body": ["x y z", "w"], "url": ["u", "v"]}
    return Dataset.from_tensor_slices((texts | {"inputs": [1.0, 2.0]}, [0, 1]))


def with_title_length(features):
    return features | {"length": tf.strings.length(features["title"])}


def test_preprocess_gets_the_texts_that_it_asks_for(caplog):
    source = open_source(reviews)
    found = read(source, with_title_length)
    assert (found.keys(), found["length"].tolist()) == ({"inputs", "length", "labels"}, [2, 1])
    assert "'body', 'url'" in caplog.text
    assert "'title'" not in caplog.text
    assert served(source, with_title_length, inputs=[1.0], title=["abcd"])["length"] == [4]
    assert read(source).keys() == {"inputs", "labels"}


def test_a_text_that_only_training_needs_and_a_mistake_beside_it():
    def noisy(features, training):
        return tf.strings.length(features["url"]) if training else features["inputs"]

    assert read(reviews, noisy)["inputs"].tolist() == [1, 2]
    with pytest.raises(Exception, match="ZeroDivisionError"):
        read(reviews, lambda x: (x["inputs"], x["title"], 1 // len(x["url"].shape)))


def test_a_preprocess_that_works_without_the_texts_never_sees_them():
    assert served(reviews, lambda x: 2 * x, inputs=[1.0])["inputs"] == [2]
    input_fn = input_fn_builder(reviews, training=True, preprocess=lambda x: x)
    assert '"fitted": {}' in input_fn.sidecars()["data.json"]


def test_a_stored_run_reads_the_texts_that_its_export_takes(tmp_path):
    input_fn = input_fn_builder(reviews, training=True, preprocess=with_title_length)
    stored = write(tmp_path / "data.json", input_fn.sidecars()["data.json"])
    assert "title" in open_source(reviews, like=stored).in_order().element_spec
    with pytest.raises(UsageError, match="lacks 'title', which --preprocess used"):
        open_source(lambda: Dataset.range(3), like=stored)


def test_lists_of_words_are_padded_for_preprocess():
    def words():
        return reviews().map(lambda x, y: (x | {"body": tf.strings.split(x["body"])}, y))

    found = read(words, lambda x: tf.strings.length(x["body"]), sequence_length=2)
    assert found["inputs"].tolist() == [[1, 1], [1, 0]]


def test_a_cache_keeps_the_text_that_preprocess_needs():
    def factory():
        return tf.data.Dataset.from_tensor_slices({"x": [1.0, 2.0], "word": ["a", "bcd"]})

    found = read(factory, lambda each: tf.strings.length(each["word"]), cache=True)
    assert found["inputs"].tolist() == [1, 3]
