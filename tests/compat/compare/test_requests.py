"""Requests for an export: those that are made up fit its graph, and the user's files are read."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare.exports import request_files, requests

pytestmark = pytest.mark.usefixtures("graph")


def look_up(words):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["p", "q"], [1, 2]), 0)
    return table.lookup(words)


def from_examples(text):
    spec = {"word": tf.VarLenFeature(tf.string), "pair": tf.FixedLenFeature([2], tf.float32)}
    return look_up(tf.io.parse_example(text, spec)["word"].values)


def from_csv(text):
    return look_up(tf.io.decode_csv(text, [[0.0], [""], [0]], field_delim=";")[1])


def first_answer(build):
    text = tf.placeholder(tf.string, [None])
    output = build(text)
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        return session.run(output, {text: next(requests.made_up(session, {"text": text}))["text"]})


def in_two_functions(text):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["p", "q"], [1, 2]), 0)
    spec = {"word": tf.FixedLenFeature([], tf.string)}
    inner = tf.function(lambda x: table.lookup(tf.io.parse_example(x, spec)["word"]))
    return tf.function(lambda x: inner(x) + 0)(text)


@pytest.mark.parametrize("build", [look_up, from_examples, from_csv, in_two_functions])
def test_text_reaches_each_key_of_a_table_and_one_that_it_lacks(build):
    assert set(first_answer(build)) == {0, 1, 2}


@pytest.mark.parametrize(
    "build",
    [
        lambda text: tf.io.parse_example(text, {"x": tf.FixedLenFeature([], tf.float32, -1.0)})[
            "x"
        ],
        lambda text: tf.io.decode_csv(text, [[-1.0], tf.constant([], tf.int32)])[0],
    ],
    ids=["examples", "csv"],
)
def test_some_rows_leave_out_what_has_a_default(build):
    assert np.mean(first_answer(build) == -1) == 0.25


@pytest.mark.parametrize("decode", [tf.image.decode_jpeg, tf.image.decode_png])
def test_images_are_found_within_a_loop(decode):
    pixels = first_answer(lambda text: tf.map_fn(decode, text, tf.uint8))
    assert pixels.shape[-1] == 3
    assert pixels.std() > 20


ROWS = [{"x": [1, 2], "word": "é"}, {"x": [3, 4], "word": {"b64": "AAE="}}]
COLUMNS = {"x": [[1, 2], [3, 4]], "word": ["é", {"b64": "AAE="}]}


def inputs():
    return {"x": tf.placeholder(tf.float32, [None, 2]), "word": tf.placeholder(tf.string, [None])}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"instances": ROWS}, indent=2),
        json.dumps({"signature_name": "predict", "inputs": COLUMNS}),
        json.dumps(ROWS),
        "\ufeff" + "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    ],
)
def test_each_form_of_json_gives_the_same_request(tmp_path, text):
    (path := tmp_path / "requests.json").write_text(text, "utf-8")
    found = request_files.read(str(path), "predict", inputs())
    assert found["x"].tolist() == [[1, 2], [3, 4]]
    assert found["word"].tolist() == ["é".encode(), b"\0\1"]


def test_records_and_arrays_go_to_the_signatures_that_they_fit(tmp_path):
    with tf.io.TFRecordWriter(records := str(tmp_path / "a.tfrecord")) as writer:
        writer.write(b"a\0")
    np.savez(arrays := str(tmp_path / "a.npz"), x=[[1, 2]], word=["a"])
    examples = {"examples": tf.placeholder(tf.string, [None])}
    assert request_files.read(records, "", examples)["examples"].tolist() == [b"a\0"]
    assert request_files.read(arrays, "", inputs())["word"].tolist() == [b"a"]
    assert request_files.read(records, "", inputs()) is None
    assert request_files.read(arrays, "", examples) is None


@pytest.mark.parametrize("text", ["", "x,word\n1,a", '{"instances": [{"x": 1}, {"y": 2}]}'])
def test_a_file_that_holds_no_requests_is_refused(tmp_path, text):
    (path := tmp_path / "requests.json").write_text(text)
    with pytest.raises(ValueError, match="cannot be read"):
        request_files.read(str(path), "", inputs())
