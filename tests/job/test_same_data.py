"""The comparison of two machines' data."""

import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem.file_digests import digest_files
from estimator_kit.job import same_data
from estimator_kit.job.job import Job
from tests import support


def compare(*sources, role="training", mode="train_and_eval"):
    descriptions = {}
    for number, source in enumerate(sources):
        input_fn = input_fns.input_fn_builder(source, training=role == "training")
        inputs = (input_fn, None) if role == "training" else (None, input_fn)
        job = Job(list, *inputs, ek.Options(model_dir="unused", mode=mode))
        descriptions[f"host {number}"] = same_data.describe_data(job)
    same_data.check_same_data(descriptions)


def write_table(path, last_label=1):
    path.write_text(f"x,label\n0.5,0\n1.5,1\n2.5,{last_label}\n")
    return str(path)


@pytest.mark.parametrize("role", ["training", "evaluation"])
def test_a_copy_passes_anywhere_and_one_changed_label_does_not(tmp_path, role):
    first = write_table(tmp_path / "a.csv")
    compare(
        first, write_table(tmp_path / "b.csv"), input_fns.open_source(first, cache=True), role=role
    )
    with pytest.raises(UsageError, match=f"The {role} data differs.*host 2 has other content"):
        compare(first, first, write_table(tmp_path / "stale.csv", 0), role=role)


def test_a_bucket_goes_by_its_address_and_is_not_read():
    one, same, other = (digest_files([f"unknown://bucket/{name}"]) for name in "aab")
    assert one == same != other


def test_data_that_the_mode_does_not_read_may_differ(tmp_path):
    tables = write_table(tmp_path / "a.csv"), write_table(tmp_path / "b.csv", 0)
    compare(*tables, role="evaluation", mode="train")
    compare(*tables, role="training", mode="eval")


def test_another_limit_is_other_data(tmp_path):
    table = write_table(tmp_path / "a.csv")
    with pytest.raises(UsageError, match="2 examples"):
        compare(table, input_fns.open_source(table, limit=2))


def test_labels_in_a_file_beside_the_named_one_count(tmp_path):
    images = np.zeros([2, 4, 4])
    with pytest.raises(UsageError, match="data differs"):
        compare(
            support.write_idx_pair(tmp_path, "a", images, [0, 1]),
            shutil.copy(
                tmp_path / "a-images-idx3-ubyte.gz",
                support.write_idx_pair(tmp_path, "b", images, [1, 0]),
            ),
        )


def test_an_image_that_has_moved_to_another_class_is_found(tmp_path):
    for copy, classes in {"first": "aabb", "same": "aabb", "moved": "aaab"}.items():
        for number, name in enumerate(classes):
            (tmp_path / copy / name).mkdir(parents=True, exist_ok=True)
            image = tf.io.encode_png(np.full([4, 4, 3], number, np.uint8)).numpy()
            (tmp_path / copy / name / f"{number}.png").write_bytes(image)
    compare(str(tmp_path / "first"), str(tmp_path / "same"))
    with pytest.raises(UsageError, match="data differs"):
        compare(str(tmp_path / "first"), str(tmp_path / "moved"))


def test_one_stale_shard_among_many_is_found(tmp_path):
    for copy in ("a", "b"):
        (tmp_path / copy).mkdir()
        for shard in range(70):
            is_stale = copy == "b" and shard == 37
            example = tf.train.Example()
            example.features.feature["x"].float_list.value.append(shard)
            example.features.feature["label"].int64_list.value.append(int(is_stale))
            with tf.io.TFRecordWriter(str(tmp_path / copy / f"{shard:02}.tfrecord")) as writer:
                writer.write(example.SerializeToString())
    with pytest.raises(UsageError, match="data differs"):
        compare(str(tmp_path / "a"), str(tmp_path / "b"))
