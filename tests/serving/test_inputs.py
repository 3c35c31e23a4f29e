"""`Predictor` takes rows and image files, and an export that parses Examples takes a table."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose
from PIL import Image

import estimator_kit as ek
import input_fns
from estimator_kit import UsageError, predict
from tests import support
from tests.input_fns.support import example
from tests.serving.support import X, dense, trained

BIG = 2**53 + 1
ROWS = [
    {"age": 31, "user": BIG, "city": "Oslo", "tags": ["a", "b"], "place": [0.5, 2], "hours": 7.5},
    {"age": 2.5, "user": 4, "tags": ["c"], "place": [1, -1], "label": 1},
    {"age": -1, "user": 5, "city": "Łódź", "tags": [], "place": [0, 0], "hours": None},
]
EXAMPLES = [
    example(age=31.0, user=BIG, city=b"Oslo", tags=b"a", place=[0.5, 2], hours=7.5),
    example(age=2.5, user=4, tags=b"c", place=[1.0, -1.0]),
    example(age=-1.0, user=5, city="Łódź".encode(), place=[0.0, 0.0]),
]
_first = tf.train.Example.FromString(EXAMPLES[0])
_first.features.feature["tags"].bytes_list.value.append(b"b")
EXAMPLES[0] = _first.SerializeToString()


def stock_answer(export, examples, output, signature="serving_default"):
    with tf.Graph().as_default(), tf.Session() as session:
        found = tf.saved_model.load(session, ["serve"], export).signature_def[signature]
        (fed,) = found.inputs.values()
        return session.run(found.outputs[output].name, {fed.name: examples})


def predicted(export, path, *flags):
    output = f"{path}.out.jsonl"
    assert (
        predict.main([f"--model-dir={export}", f"--data={path}", f"--output={output}", *flags]) == 0
    )
    with open(output) as file:
        return list(map(json.loads, file))


@pytest.fixture(scope="module")
def canned(tmp_path_factory):
    """A canned Estimator's export, and its scores for the Examples."""
    folder, fc = str(tmp_path_factory.mktemp("canned")), tf.feature_column
    hashed = [("user", tf.int64), ("city", tf.string), ("tags", tf.string)]
    columns = [
        fc.numeric_column("age"),
        fc.numeric_column("hours", default_value=4),
        fc.numeric_column("place", [2]),
        *(fc.indicator_column(fc.categorical_column_with_hash_bucket(k, 97, x)) for k, x in hashed),
    ]
    spec = fc.make_parse_example_spec(columns)
    config = tf.estimator.RunConfig(tf_random_seed=1)
    estimator = tf.estimator.DNNClassifier(
        [8], columns, folder, optimizer="SGD", config=config, activation_fn=tf.tanh
    )
    estimator.train(lambda: (tf.io.parse_example(EXAMPLES, spec), tf.constant([0, 1, 0])), steps=1)
    receiver_fn = tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
    export = estimator.export_saved_model(f"{folder}/export", receiver_fn).decode()
    return export, stock_answer(export, EXAMPLES, "scores")


def test_a_canned_export_takes_rows_and_tables(canned, caplog):
    export, scores = canned
    predictor = ek.Predictor(export)
    frame = pd.DataFrame(ROWS)
    for inputs in (ROWS, frame, pa.Table.from_pandas(frame), EXAMPLES, {"inputs": EXAMPLES}):
        assert_allclose(predictor(inputs)["scores"], scores, rtol=1e-5)
    assert "No row has" not in caplog.text
    for _ in range(2):
        assert_allclose(predictor(ROWS[1:2])["scores"], scores[1:2], rtol=1e-5)
    assert caplog.text.count("No row has 'city', 'hours'") == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROWS[0] | {"age": None}, "Row 1: 'age' is missing, and the model has no default"),
        (ROWS[0] | {"age": "old"}, "Row 1: 'age' is 'old', and the model takes a number"),
        (ROWS[0] | {"user": 1.5}, "'user' is 1.5, and the model takes a whole number"),
        (ROWS[0] | {"user": 2**63}, "takes a whole number of 64 bits"),
        (ROWS[0] | {"place": 1}, "'place' has 1 value, and the model takes 2"),
        (ROWS[0] | {"city": {}}, "'city' holds a dict"),
        ([1, 2], "Row 1 is a list"),
    ],
)
def test_a_row_that_does_not_fit(canned, row, message):
    with pytest.raises(UsageError, match=message):
        ek.Predictor(canned[0])([ROWS[0], row])


def test_predict_gives_a_canned_export_a_table(canned, tmp_path, capsys):
    export, scores = canned
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    pd.DataFrame(ROWS).to_parquet(tmp_path / "a.parquet")
    for name in ("a.jsonl", "a.parquet"):
        assert_allclose(
            [x["scores"] for x in predicted(export, tmp_path / name)], scores, rtol=1e-5
        )

    header = "age,user,city,tags,place,hours\n"
    lines = '2.5,4,,c,"[1, -1]",\n,4,,c,"[1, -1]",\n-1,5,Łódź,,"[0, 0]",\n'
    (csv := tmp_path / "a.csv").write_text(header + lines, "utf-8")
    rows = predicted(export, csv, "--skip-bad-records")
    assert [row["line"] for row in rows] == [2, 4]
    assert_allclose([row["scores"] for row in rows], scores[1:], rtol=1e-5)
    assert predict.main([f"--model-dir={export}", f"--data={csv}"]) == 2
    assert "example 2: 'age' is missing" in capsys.readouterr().err
    csv.write_text("age,user\n1,2\n")
    assert predict.main([f"--model-dir={export}", f"--data={csv}"]) == 2
    assert "lacks 'hours', 'city', 'tags', 'place'" in capsys.readouterr().err


def export_of(folder, parse):
    """Exports a function from serialized records to numbers, as TensorFlow 2 does."""
    module = tf.Module()
    module.serve = tf.function(parse, [tf.TensorSpec([None], tf.string, "records")], False)
    tf.saved_model.save(module, str(folder), module.serve)
    return folder


def _twice_in_a_loop(records):
    def one(record):
        parsed = tf.raw_ops.ParseSingleExample(
            serialized=record, dense_defaults=[tf.constant([])], num_sparse=0, sparse_keys=[],
            dense_keys=["x"], sparse_types=[], dense_shapes=[[]],
        )  # fmt: skip
        return 2 * parsed.dense_values[0]

    return tf.map_fn(one, records, fn_output_signature=tf.float32)


def _twice_as_in_release_1(records):
    parsed = tf.raw_ops.ParseExample(
        serialized=records, names=[], sparse_keys=["unused"], dense_keys=["x"],
        dense_defaults=[tf.constant([])], sparse_types=[tf.string], dense_shapes=[[]],
    )  # fmt: skip
    return 2 * parsed.dense_values[0]


def _twice_ragged(records):
    parsed = tf.io.parse_example(records, {"x": tf.io.RaggedFeature(tf.int64)})
    return 2 * tf.reduce_sum(parsed["x"], 1)


@pytest.mark.parametrize("parse", [_twice_in_a_loop, _twice_as_in_release_1, _twice_ragged])
def test_each_parsing_op_is_understood(tmp_path, parse):
    answer = ek.Predictor(export_of(tmp_path, parse))([{"x": 1}, {"x": 4}])
    assert answer["output_0"].tolist() == [2, 8]


def test_other_records_get_the_true_cause(tmp_path, capsys):
    def parse(records):
        return tf.io.parse_sequence_example(records, {"x": tf.io.FixedLenFeature([], "float")})[0]

    export = export_of(tmp_path / "export", parse)
    with pytest.raises(UsageError, match="reads them with ParseSequenceExample"):
        ek.Predictor(export)([{"x": 1}])
    (tmp_path / "a.csv").write_text("x\n1\n")
    assert predict.main([f"--model-dir={export}", f"--data={tmp_path}/a.csv"]) == 2
    assert "reads them with ParseSequenceExample" in capsys.readouterr().err
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        writer.write(example(x=[3.0]))
    assert predicted(export, tmp_path / "a.tfrecord")[0]["x"] == 3


def test_rows_of_a_table(tmp_path, caplog):
    (tmp_path / "a.csv").write_text("x,class,label\n1,a,p\n,b,q\n3,,r\n4,a,p\n")
    export = trained(tmp_path / "run", str(tmp_path / "a.csv"))
    serve = tf.saved_model.load_v2(export).signatures["serving_default"]
    columns = {"x": tf.constant([1, np.nan, 3]), "class_": tf.constant(["a", "b", ""])}
    expected = serve(**columns)["logits"].numpy()
    rows = [{"x": 1, "class": "a", "label": "p"}, {"class": "b"}, {"x": "3"}]
    predictor = ek.Predictor(export)
    assert_allclose(predictor(rows)["logits"], expected, atol=1e-6)
    assert "No row has" not in caplog.text
    for row, logits in zip(rows, expected, strict=True):
        assert_allclose(predictor([row])["logits"], [logits], atol=1e-6)
    assert "No row has 'x', so that counts as missing" in caplog.text
    with pytest.raises(UsageError, match=r"takes 'class_', 'x'\. The rows have 'y'"):
        predictor([{"y": 1}])


def test_rows_of_named_arrays(tmp_path):
    trained(tmp_path, ({"a": X[:, :2], "b": X[:, 2]}, X.argmax(axis=1)))
    predictor, rows = ek.Predictor(tmp_path), [{"a": x[:2], "b": x[2]} for x in X]
    assert_allclose(predictor(rows)["logits"], dense(support.checkpoint(tmp_path), X), atol=1e-5)
    with pytest.raises(UsageError, match="Row 1 lacks 'a'"):
        predictor([rows[0], {"b": 1}])


PIXELS = np.random.default_rng(0).integers(0, 256, (3, 6, 4, 3), np.uint8)


def encoded(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A model of a folder of images, its files and their logits."""
    folder = tmp_path_factory.mktemp("photos")
    paths = [folder / "data" / name / "0.png" for name in "abc"]
    for path, pixels in zip(paths, PIXELS, strict=True):
        path.parent.mkdir(parents=True)
        path.write_bytes(encoded(pixels))
    trained(folder / "run", str(folder / "data"))
    logits = dense(support.checkpoint(folder / "run"), PIXELS / 255)
    return ek.Predictor(folder / "run", batch_size=2), paths, logits


def test_images_as_paths_bytes_or_uint8(photos):
    predictor, paths, logits = photos
    contents = [path.read_bytes() for path in paths]
    names = list(map(str, paths))
    batches = [
        paths,
        names,
        np.array(names),
        iter(paths),
        contents,
        [paths[0], names[1], contents[2]],
    ]
    batches += [[{"inputs": path} for path in paths], pd.DataFrame({"image/encoded": names})]
    batches += [PIXELS, PIXELS / 255, {"inputs": PIXELS}, list(map(Image.open, paths))]
    for batch in batches:
        assert_allclose(predictor(batch)["logits"], logits, atol=1e-5)
    turn = Image.Exif()
    turn[0x0112] = 6
    for one in (paths[0], names[0], contents[0], encoded(np.rot90(PIXELS[0]), exif=turn)):
        assert_allclose(predictor(one)["logits"], logits[:1], atol=1e-5)
    records = [example(image__encoded=content) for content in contents]
    by_name = ek.Predictor(predictor.path, signature="serving_examples")
    assert_allclose(by_name(records)["logits"], logits, atol=1e-5)


def test_predict_scales_uint8_alike(photos, tmp_path):
    predictor, _, logits = photos
    np.save(tmp_path / "a.npy", PIXELS)
    rows = predicted(predictor.path, tmp_path / "a.npy")
    assert_allclose([row["logits"] for row in rows], logits, atol=1e-5)


def test_a_model_of_arrays_says_what_it_takes(tmp_path):
    predictor = ek.Predictor(trained(tmp_path, (PIXELS, np.arange(3))))
    with pytest.raises(UsageError, match="not trained on image files"):
        predictor(["a.png"])
    with pytest.raises(UsageError, match="was trained on uint8"):
        predictor(PIXELS / 255)


def test_a_bad_image_is_named(photos, tmp_path):
    predictor, paths, _ = photos
    (tmp_path / "cut.png").write_bytes(paths[0].read_bytes()[:70])
    (tmp_path / "empty.png").touch()
    white_ink = np.full((6, 4, 4), 255, np.uint8)
    white_ink[:3, :, 3] = 0
    problems = [
        (tmp_path / "absent.png", "no image file .*absent.png"),
        (tmp_path, "is a folder"),
        (tmp_path / "cut.png", "cut.png: the PNG image is cut"),
        (tmp_path / "empty.png", "empty.png: it is not a JPEG"),
        (encoded(PIXELS[0, :2]), "Image 1: the image is 2x4, but others are 6x4"),
        (encoded(white_ink), "Image 1: its drawing cannot be seen"),
        (None, "Row 1 has None for an image"),
    ]
    for file, message in problems:
        with pytest.raises(UsageError, match=message):
            predictor([paths[0], file])


def test_records_of_images_take_files_and_rows(photos, tmp_path):
    _, paths, _ = photos
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        for label, path in enumerate(paths):
            writer.write(example(photo=path.read_bytes(), size=[label / 2], label=[label]))
    source = input_fns.open_source(str(tmp_path / "a.tfrecord"), features="photo,size")
    trained(tmp_path / "run", source)
    inputs = np.hstack([PIXELS.reshape(3, -1) / 255, [[1], [2], [3]]])
    logits = dense(support.checkpoint(tmp_path / "run"), inputs)
    predictor = ek.Predictor(tmp_path / "run")
    for images in (paths, PIXELS):
        rows = [{"photo": image, "size": size} for size, image in enumerate(images, 1)]
        assert_allclose(predictor(rows)["logits"], logits, atol=1e-5)
    with pytest.raises(UsageError, match="'size' is missing"):
        predictor(paths)
