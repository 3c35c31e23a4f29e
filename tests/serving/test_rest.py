"""Each REST request in the docs, decoded by TensorFlow Serving's rules, suits a real export."""

import json
import pathlib
import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose
from PIL import Image

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit.contract.keys import split_mask
from tests import support
from tests.input_fns.support import example
from tests.serving import rest
from tests.serving.support import X, dense, trained

PAGE = (pathlib.Path(__file__).parents[2] / "docs/serving.md").read_text("utf-8")
_REST = PAGE.partition("\n## REST requests\n")[2].partition("\n## ")[0]
SECTIONS = dict(part.split("\n", 1) for part in _REST.split("\n### ")[1:])
LABELS = X.argmax(axis=1)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(section, language="json"):
    return re.findall(rf"^```{language}\n(.*?)^```", SECTIONS[section], re.DOTALL | re.MULTILINE)


def assert_logits(export, bodies, expected):
    assert bodies
    for body in bodies:
        answer = rest.post(export, body)
        rows = answer.get("predictions")
        logits = [row["logits"] for row in rows] if rows else answer["outputs"]["logits"]
        assert_allclose(logits, expected, atol=1e-5)


def by_numpy(inputs):
    return dense(support.checkpoint("run"), np.array(inputs))


def test_every_request_has_a_test_here():
    counts = {section: len(blocks(section)) for section in SECTIONS}
    kinds = ["A text column", "A language model", "Images", "Records", "Arrays", "Named arrays"]
    assert counts == dict.fromkeys([*kinds, "Examples"], 1) | {"A table": 2}


def test_a_table():
    lines = "age,city,class,user,tags,label\n39,Oslo,first,17,art|war,p\n,,third,4,art,q\n"
    pathlib.Path("a.csv").write_text(lines + "20,Rome,first,5,war,r\n" * 2)
    source = input_fns.open_source("a.csv", id_columns="user", list_columns="tags")
    export = trained("run", source)
    features, _ = next(iter(input_fns.input_fn_builder(source, training=False)({"batch_size": 2})))
    as_trained = np.hstack(
        [np.reshape(x, [2, -1]) for x in tf.nest.flatten(split_mask(features)[0])]
    )
    assert_logits(export, blocks("A table"), by_numpy(as_trained))

    row = json.loads(blocks("A table")[0])["instances"][0]
    assert rest.post(export, json.dumps({"instances": [row]}))["predictions"][0]["classes"] in "pqr"
    for wrong in (row | {"age": None}, row | {"user": 17}, row | {"label": "p"}, {"age": 1}):
        with pytest.raises(rest.BadRequest):
            rest.post(export, json.dumps({"instances": [wrong]}))


def test_a_text_column():
    pathlib.Path("a.csv").write_text("text,label\n" + "good film,p\nbad,q\nso so,r\n" * 2)
    export = trained("run", input_fns.open_source("a.csv", text_column="text", sequence_length=6))
    (row,) = json.loads(blocks("A text column")[0])["instances"]
    tokens = [row[name] for name in ("input_ids", "input_mask", "segment_ids")]
    assert_logits(export, blocks("A text column"), by_numpy([tokens]))
    predictor = ek.Predictor(export)
    rows = [{"id": 1}, {"text": "good film"}]
    assert_allclose(predictor(rows)["logits"], predictor(["", "good film"])["logits"])


def test_a_language_model():
    def network(inputs, num_outputs):
        return tf.gather(tf.get_variable("table", [num_outputs, num_outputs]), inputs)

    pathlib.Path("a.txt").write_text("to be or not to be\n" * 8)
    source = input_fns.open_source("a.txt", sequence_length=4)
    export = trained("run", source, network, model_fns.TokenSequence(source.num_classes))
    expected = ek.Predictor(export)([{"text": "to be or"}, {"text": "not to"}])
    rows = rest.post(export, blocks("A language model")[0])["predictions"]
    assert [row["class_ids"] for row in rows] == expected["class_ids"].tolist()


def test_images():
    for name in ("red", "green", "blue"):
        pathlib.Path("data", name).mkdir(parents=True)
        Image.new("RGB", (2, 2), name).save(f"data/{name}/0.png")
    export = trained("run", "data")
    assert_logits(export, blocks("Images"), by_numpy([[1, 0, 0, 0, 1, 0, 0, 0, 1, 0.2, 0.2, 0.2]]))
    exec(blocks("Examples", "python")[0], {})
    assert_logits(export, [pathlib.Path("request.json").read_text()], by_numpy([[1, 0, 0] * 4]))


def test_records():
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        for number in range(3):
            writer.write(example(price=number / 2, clicks=[1, 2, 3][: number + 1], label=number))
    export = trained("run", input_fns.open_source("a.tfrecord", sequence_length=3))
    expected = by_numpy([[4, 1, 0, 1, 1, 0, 2.5]])
    assert_logits(export, blocks("Records") + blocks("Examples"), expected)
    assert_allclose(
        ek.Predictor(export)([{"price": 2.5, "clicks": [4, 1]}])["logits"], expected, atol=1e-5
    )


def test_arrays():
    export = trained("run", (X, LABELS))
    assert_logits(export, blocks("Arrays"), by_numpy([[5.1, 3.5, 1.4], [6.2, 2.9, 4.3]]))


def test_named_arrays():
    export = trained("run", ({"position": X[:, :2], "speed": X[:, 2]}, LABELS))
    assert_logits(export, blocks("Named arrays"), by_numpy([[0.5, 1.5, 7], [2, 3, 0.25]]))


def test_outputs_of_bytes_and_without_rows():
    with tf.Graph().as_default(), tf.Session() as session:
        text = tf.placeholder(tf.string, [None])
        outputs = {"text": text, "raw_bytes": text, "count": tf.size(text)}
        tf.saved_model.simple_save(session, "export", {"text": text}, outputs)
    answer = rest.post("export", '{"inputs": ["a"]}')
    assert answer == {"outputs": {"text": ["a"], "raw_bytes": [{"b64": "YQ=="}], "count": 1}}
    with pytest.raises(rest.BadRequest, match="dimension 0"):
        rest.post("export", '{"instances": ["a"]}')
