"""Feature lists, text labels, and features that are named like an image's bookkeeping."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from estimator_kit import UsageError
from input_fns import input_fn_builder, open_source
from input_fns.sources.records import parsing, survey
from tests.input_fns.support import RANDOM_PIXELS, encoded, example, read, write, write_records


def sequence(context, **lists):
    message = tf.train.SequenceExample.FromString(example(**context))
    for name, steps in lists.items():
        features = [tf.train.Example.FromString(example(x=x)).features.feature["x"] for x in steps]
        message.feature_lists.feature_list[name].feature.extend(features)
    return message.SerializeToString()


def test_measurements_named_like_an_images_size(tmp_path, caplog):
    def records(name, **more):
        rows = [example(photo=encoded(x), **more) for x in RANDOM_PIXELS[:2]]
        return write_records(tmp_path / name, rows)

    found = read(records("a", height=1.75, depth=0.5, width=5.0, channels=3, filename=b"a"))
    assert found.keys() == {"photo", "height", "depth"}
    assert (found["height"][0], found["depth"][0], caplog.text) == (1.75, 0.5, "")
    path = records("b", height=175, image__object__area=0.5)
    assert read(path).keys() == {"inputs"}
    assert "'height', 'image/object/area'. To learn from it" in caplog.text
    assert read(path, features="photo,height")["height"][0] == 175


def test_lists_are_padded_in_training_and_in_the_export(tmp_path):
    records = [
        sequence({"n": 0, "label": 0}),
        sequence({"n": 1, "label": 1}, ids=[7], xy=[[0.5, 1]], bags=[[1, 2], [], [3]], n=[4]),
        sequence({"n": 2, "label": 0}, ids=[8, 9], xy=[], never=[], words=[b"a"]),
    ]
    source = open_source(write_records(tmp_path / "a", records))
    expected = {
        "n": [0, 1, 2],
        "n/steps": [[0], [4], [0]],
        "n/steps_mask": [[0], [1], [0]],
        "ids": [[0, 0], [7, 0], [8, 9]],
        "ids_mask": [[0, 0], [1, 0], [1, 1]],
        "xy": [[[0, 0]], [[0.5, 1]], [[0, 0]]],
        "xy_mask": [[0], [1], [0]],
        "bags": [[[0, 0]] * 3, [[1, 2], [0, 0], [3, 0]], [[0, 0]] * 3],
        "bags_mask": [[[0, 0]] * 3, [[1, 1], [0, 0], [1, 0]], [[0, 0]] * 3],
    }
    assert {k: x.tolist() for k, x in read(source).items()} == expected | {"labels": [0, 1, 0]}
    served = input_fn_builder(source, training=True).serving().from_examples(tf.constant(records))
    assert {k: x.numpy().tolist() for k, x in served.items()} == expected
    assert parsing.values_named(records, ["ids"]) == {"ids": [None, [7], [8, 9]]}
    wrong = write_records(tmp_path / "b", [sequence({"n": 0}, xy=[[0.5, 1], [2.0]])])
    with pytest.raises(UsageError, match=r"b, record 1: step 2 of 'xy' has 1 values, but .* 2"):
        open_source(wrong, like=source)


def test_lists_and_classes_that_start_after_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_SAMPLED_RECORDS", 2)
    records = [sequence({"label": b"z"})] * 3
    records += [sequence({"label": b"a"}, ids=[5] * count) for count in (1, 3, 2)]
    found = read(write_records(tmp_path / "a", records))
    assert_array_equal(found["inputs"].sum(1), [0, 0, 0, 5, 15, 10])
    assert_array_equal(found["labels"], [1, 1, 1, 0, 0, 0])


@pytest.mark.parametrize("is_large", [False, True])
def test_a_text_label_for_each_step(tmp_path, request, is_large):
    if is_large:
        request.getfixturevalue("too_large_to_check")
    tags = [[b"O"], [b"PER", b"O", b"LOC"]]
    path = write_records(tmp_path / "a", [sequence({}, ids=[1] * len(x), labels=x) for x in tags])
    source = open_source(path, sequence_length=2)
    found = read(source)
    assert (source.classes, source.truncated) == (["LOC", "O", "PER"], {"ids": 1, "labels": 1})
    assert_array_equal(found["labels"], [[1, 0], [2, 1]])
    assert_array_equal(found["labels_mask"], [[1, 0], [1, 1]])


def test_frames_and_raw_bytes_in_steps(tmp_path):
    frames = [RANDOM_PIXELS[:0]] * 4 + [RANDOM_PIXELS[:2]]
    records = [
        sequence({}, video=map(encoded, x), audio=[each[0, 0].tobytes() for each in x])
        for x in frames
    ]
    path = write_records(tmp_path / "a", records)
    found = read(path, features="video,audio:raw_uint8[3]", sequence_length=3)
    assert_allclose(found["video"][4] * 255, [*frames[4], 0 * RANDOM_PIXELS[0]], atol=1e-4)
    assert_array_equal(found["audio"][4], [*frames[4][:, 0, 0], [0, 0, 0]])
    assert not found["video"][:4].any()


def labelled(path, *labels):
    return write_records(path, [example(x=0.5, label=label.encode()) for label in labels])


def test_text_labels_become_classes_that_stay_with_the_run(tmp_path):
    train = open_source(labelled(tmp_path / "a", "dog", "émeu", "cat ", "cat"))
    assert (train.classes, train.num_classes) == (["cat", "dog", "émeu"], 3)
    assert_array_equal(read(train)["labels"], [1, 2, 0, 0])
    stored = write(tmp_path / "run/data.json", train.fitted_state.to_json())
    test = labelled(tmp_path / "b", "émeu", "fox", "")
    with pytest.raises(UsageError, match="b, record 2: the label 'fox' is not among the classes"):
        read(test, like=stored)
    assert_array_equal(read(test, like=stored, skip_bad_records=True)["labels"], [2])
    with pytest.raises(UsageError, match="c, record 2: the label is missing"):
        read(labelled(tmp_path / "c", "a", " "))
    assert open_source(labelled(tmp_path / "d", "10", "9")).classes == ["9", "10"]


def test_an_unknown_label_beyond_the_sample(tmp_path, monkeypatch, too_large_to_check):
    monkeypatch.setattr(survey, "_SAMPLED_RECORDS", 1)
    train = open_source(labelled(tmp_path / "a", "a", "b"))
    source = open_source(labelled(tmp_path / "b", "a", "c"), like=train)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not among the classes"):
        read(source)
    with pytest.raises(UsageError, match="b, record 2: the label 'c'"):
        _ = source.num_examples


def test_a_preprocess_that_numbers_text_labels_gets_the_text(tmp_path):
    def by_length(x, label):
        return x, tf.strings.length(label)

    train = open_source(labelled(tmp_path / "a", "bb", "a"))
    assert_array_equal(read(train, by_length)["labels"], [2, 1])
    assert_array_equal(read(labelled(tmp_path / "b", "ccc"), by_length, like=train)["labels"], [3])
    assert (
        input_fn_builder(train, training=True, preprocess=by_length)
        .sidecars()["data.json"]
        .count("is_numbered")
        == 0
    )
    assert_array_equal(
        read(train, lambda x, label: (x, tf.cast(label, tf.int64)))["labels"], [1, 0]
    )
    assert_array_equal(read(train, lambda x, label: (x, label + 1))["labels"], [2, 1])


def test_a_label_of_raw_bytes_is_no_class(tmp_path):
    path = write_records(tmp_path / "a", [example(x=1, label=np.float32(1.5).tobytes())])
    with pytest.raises(UsageError, match="are text"):
        read(path)
