import json
import pathlib

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from estimator_kit import UsageError
from input_fns import open_source
from input_fns.sources.records import framing
from tests.input_fns.support import (
    RANDOM_PIXELS,
    drawn,
    encoded,
    example,
    numbered_records,
    read,
    write,
    write_records,
)


@pytest.mark.parametrize(
    "spec", ["{}/a@3.rec", "{}/a-*", "{}", "{}/a-00000-of-00003.rec, {}/a-0000[12]-of-00003.rec"]
)
def test_shards_of_any_compression_whatever_their_name(folder, spec):
    for shard, compression in enumerate(["", "GZIP", "ZLIB"]):
        records = numbered_records(range(5 * shard, 5 * shard + 5))
        write_records(f"{folder}/a-0000{shard}-of-00003.rec", records, compression)
    write(f"{folder}/.DS_Store", b"\0\0\0\1Bud1")
    write(f"{folder}/a-info.json", "{}")
    found = read(spec.replace("{}", folder))
    assert_array_equal(found["inputs"], range(15))
    assert_array_equal(found["labels"], np.arange(15) % 3)


def test_a_real_name_beats_the_syntax(tmp_path):
    path = write_records(tmp_path / "a,b[1]@2.tfrecord", numbered_records(range(3)))
    assert open_source(path).num_examples == 3


def test_a_first_length_that_looks_like_gzip(tmp_path):
    record = next(
        each
        for size in range(0x088B1F - 80, 0x088B1F)
        if len(each := example(x=7, filler=b"a" * size)) == 0x088B1F
    )
    assert_array_equal(read(write_records(tmp_path / "a", [record]))["inputs"], [7])


def test_features_are_inferred_and_text_is_left_out(tmp_path, caplog):
    records = [example(v=[i, 0.5], n=i, name=b"x", label=1, w=0.5 * i) for i in range(3)]
    found = read(write_records(tmp_path / "a", records), weight_column="w")
    assert found.keys() == {"v", "n", "labels", "example_weight"}
    assert_array_equal(found["v"], [[0, 0.5], [1, 0.5], [2, 0.5]])
    assert_array_equal(found["example_weight"], [0, 0.5, 1])
    assert "Leaving out the text or bytes" in caplog.text


@pytest.mark.parametrize(
    "features",
    [
        "grid:float[2,3], blob:raw_float64[2]",
        ["grid:float[2x3]", "blob:raw_float64[2]"],
    ],
)
def test_an_explicit_spec(tmp_path, features):
    grid = np.arange(6.0).reshape(2, 3)
    path = write_records(tmp_path / "a", [example(grid=grid, blob=grid[1, :2].tobytes(), other=1)])
    found = read(path, features=features)
    assert found.keys() == {"grid", "blob"}
    assert_array_equal(found["grid"], [grid])
    assert_array_equal(found["blob"], np.float32([[3, 4]]), strict=True)


def test_parse_examples_own_spec(tmp_path):
    path = write_records(tmp_path / "a", [example(grid=np.ones(6), ids=[5, 6])])
    spec = {"grid": tf.io.FixedLenFeature([3, 2], tf.float32), "ids": tf.io.VarLenFeature(tf.int64)}
    found = read(path, features=spec, sequence_length=3)
    assert found["grid"].shape == (1, 3, 2)
    assert_array_equal(found["ids"], [[5, 6, 0]])


@pytest.mark.parametrize("is_large", [False, True])
def test_sequences_are_padded_masked_and_their_truncation_counted(
    tmp_path, caplog, request, is_large
):
    if is_large:
        request.getfixturevalue("too_large_to_check")
    rows = [[1], [], [1, 2, 3, 4, 5], [7, 8, 9]]
    path = write_records(tmp_path / "a", [example(ids=row, labels=row) for row in rows])
    source = open_source(path, sequence_length=3)
    found = read(source)
    for values, mask in (("inputs", "inputs_mask"), ("labels", "labels_mask")):
        assert_array_equal(found[values], [[1, 0, 0], [0, 0, 0], [1, 2, 3], [7, 8, 9]])
        assert_array_equal(found[mask], found[values] > 0)
    assert source.truncated == {"ids": 1, "labels": 1}
    assert "'ids' is truncated in 1 of the 4 examples" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        lambda x: {"image__encoded": encoded(x), "image__height": 6, "image__format": b"png"},
        lambda x: {"image__encoded": x.tobytes(), "image__shape": x.shape},
        lambda x: {"image_raw": x.tobytes(), "height": 6, "width": 5, "depth": 3},
    ],
)
def test_encoded_and_raw_images(tmp_path, make):
    path = write_records(tmp_path / "a", [example(label=1, **make(x)) for x in RANDOM_PIXELS])
    found = read(path)
    assert found.keys() == {"inputs", "labels"}
    assert_allclose(found["inputs"], RANDOM_PIXELS / 255, atol=1e-6)


@pytest.mark.parametrize("is_raw", [False, True])
def test_images_of_several_sizes_need_a_size(tmp_path, is_raw):
    images = [np.full((side, 8, 3), 10 * side, np.uint8) for side in (8, 8, 16)]
    records = [
        example(
            image__encoded=x.tobytes() if is_raw else encoded(x, "JPEG", quality=100),
            image__shape=x.shape,
        )
        for x in images
    ]
    path = write_records(tmp_path / "a", records)
    with pytest.raises(UsageError, match=r"a, record 3: .* is 16x8.*--image-size"):
        open_source(path)
    resized = read(path, image_size="4x2")["inputs"]
    assert_allclose(resized * 255, np.ones((3, 4, 2, 3)) * [[[[80]]], [[[80]]], [[[160]]]], atol=1)


def test_a_png_label_is_a_mask(tmp_path):
    mask = RANDOM_PIXELS[0, ..., 0] % 4
    record = example(image=encoded(RANDOM_PIXELS[0]), label=encoded(mask))
    assert_array_equal(read(write_records(tmp_path / "a", [record]))["labels"], [mask])


BAD_RECORDS = {
    "no feature 'x'": example(label=1),
    "'x' has 2 values, not 1": example(x=[1, 2], label=1),
    "'x' holds floats, not whole numbers": example(x=0.5, label=1),
    "not a tf.train.Example": b"\xff\xfe",
}


@pytest.mark.parametrize("problem", BAD_RECORDS)
def test_a_bad_record_is_named_or_skipped_and_counted(folder, problem, caplog):
    good = numbered_records(range(7))
    write_records(f"{folder}/a", good[:3])
    write_records(f"{folder}/b", [*good[3:5], BAD_RECORDS[problem], *good[5:]], "GZIP")
    with pytest.raises(UsageError, match=f"/b, record 3: .*{problem}"):
        open_source(f"{folder}/*")
    source = open_source(f"{folder}/*", skip_bad_records=True)
    assert_array_equal(read(source)["inputs"], range(7))
    assert sorted(drawn(source, 14, batch_size=1)) == sorted([*range(7)] * 2)
    assert source.skipped == 1
    assert "Skipped 1 bad and kept 7" in caplog.text


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 0xFF]) + content[position + 1 :]


@pytest.mark.parametrize(
    ("damage", "problem", "kept"),
    [
        (lambda c, size: c[:-3], "record 6: the file is cut short", [0, 1, 2, 3, 4]),
        (lambda c, size: c[: size + 5], "record 2: the file is cut short", [0]),
        (lambda c, size: flipped(c, 2 * size + 20), "record 3: it is corrupt", [0, 1, 3, 4, 5]),
        (lambda c, size: flipped(c, 20), "record 1: it is corrupt", [1, 2, 3, 4, 5]),
        (lambda c, size: flipped(c, 2 * size), "record 3: it is corrupt, and nothing", [0, 1]),
    ],
)
def test_a_damaged_file(tmp_path, damage, problem, kept):
    path = pathlib.Path(write_records(tmp_path / "a.tfrecord", numbered_records(range(6))))
    path.write_bytes(damage(path.read_bytes(), path.stat().st_size // 6))
    with pytest.raises(UsageError, match=f"a.tfrecord, {problem}"):
        open_source(path)
    assert_array_equal(read(path, skip_bad_records=True)["inputs"], kept)


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
@pytest.mark.parametrize("seed", range(4))
def test_what_survives_in_a_damaged_compressed_file_can_be_read(tmp_path, compression, seed):
    random = np.random.default_rng(seed)
    records = [example(x=i, filler=random.integers(0, 9, 2000).tobytes()) for i in range(60)]
    path = pathlib.Path(write_records(tmp_path / "a", records, compression))
    content = path.read_bytes()
    position = int(random.integers(len(content) // 2, len(content)))
    path.write_bytes(flipped(content, position) if seed % 2 else content[:position])
    with pytest.raises(UsageError, match=r"a, record \d+: "):
        open_source(path)
    source = open_source(path, skip_bad_records=True)
    numbers = read(source)["inputs"].tolist()
    assert numbers == sorted(set(numbers))
    assert 10 < len(numbers) == source.num_examples
    assert source.skipped


def test_a_record_above_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 100)
    path = write_records(tmp_path / "a", [example(x=1), example(x=1, filler=b"a" * 100)])
    with pytest.raises(UsageError, match=r"record 2: it has 1\d\d bytes, above the limit"):
        open_source(path)


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("none-*", {}, "No file matches .*none-"),
        ("a@3", {}, "shard .*a-00001-of-00003 is missing"),
        ("a-*", {}, "shard .*a-00001-of-00003 is missing"),
        ("a@0", {}, "from 1 to"),
        ("empty", {"data_format": "tfrecord"}, "no examples in"),
        ("a-00000*", {"label_column": "lable"}, "no 'lable', .* Did you mean 'label'"),
        ("a-00000*", {"features": "x:complex"}, "cannot read 'x:complex'"),
        ("a-00000*", {"features": "x:int[?]"}, "needs a --sequence-length"),
        ("a-00000*", {"tokens": "words"}, "--tokens means nothing for"),
        ("a-00000*", {"data_format": "avro"}, "no choice 'avro'"),
    ],
)
def test_mistakes(tmp_path, spec, settings, message):
    for name in ("a-00000-of-00003", "a-00002-of-00003"):
        write_records(tmp_path / name, numbered_records([1]))
    write_records(tmp_path / "empty", [])
    with pytest.raises(UsageError, match=message):
        open_source(f"{tmp_path}/{spec}", **settings)


def test_large_data_is_counted_only_when_asked(tmp_path, too_large_to_check):
    records = numbered_records(range(5000))
    write_records(tmp_path / "a", records)
    write_records(tmp_path / "b", [*records, example(x=1, label=7)], "GZIP")
    source = open_source(tmp_path)
    assert source.known_examples is None
    assert source.num_examples == 10_001
    assert source.label_extremes(read_all=False)[1] == (7, f"{tmp_path}/b, record 5,001")
    write_records(tmp_path / "a", [*records, example(label=1)])
    source = open_source(tmp_path)
    with pytest.raises(UsageError, match="a, record 5,001: it has no feature 'x'"):
        _ = source.num_examples


def test_a_limit_reads_no_further(tmp_path):
    write_records(tmp_path / "a", [])
    write_records(tmp_path / "b", numbered_records(range(3)))
    write_records(tmp_path / "c", [*numbered_records(range(3, 6)), b"\xff"])
    assert_array_equal(read(f"{tmp_path}/*", limit=5)["inputs"], range(5))


class TestDeepVariant:
    PILEUPS = np.random.default_rng(0).integers(0, 256, (4, 5, 7, 6), dtype=np.uint8)

    def dataset(self, folder, info=None, count=4, **more):
        for shard in range(2):
            records = [
                example(image__encoded=x.tobytes(), label=1, locus=b"chr1:5-6", **more)
                for x in self.PILEUPS[2 * shard :][:2]
            ]
            write_records(f"{folder}/t.tfrecord-0000{shard}-of-00002.gz", records, "GZIP")
        if info:
            write(f"{folder}/t.tfrecord-00000-of-00002.gz.example_info.json", json.dumps(info))
        text = (
            f'# Made by a test\nname: "t"\ntfrecord_path: "t.tfrecord@2.gz" num_examples: {count}'
        )
        return write(f"{folder}/t.pbtxt", text)

    def test_the_shape_comes_from_the_records_or_the_info(self, folder):
        stated = read(self.dataset(folder, image__shape=[5, 7, 6], variant_type=1))
        tf.io.gfile.makedirs(f"{folder}/other")
        source = open_source(self.dataset(f"{folder}/other", {"shape": [5, 7, 6]}))
        for found in (stated, read(source)):
            assert found.keys() == {"inputs", "labels"}
            assert_array_equal(found["inputs"], (self.PILEUPS - 128.0) / 128)
        assert len(source.classes) == 3

    def test_ablated_channels_are_dropped(self, tmp_path):
        info = {"shape": [5, 7, 6], "channels": [1, 2, 3, 4, 5, 19], "ablation_channels": [2, 19]}
        expected = (self.PILEUPS[..., [0, 2, 3, 4]] - 128.0) / 128
        assert_array_equal(read(self.dataset(tmp_path, info))["inputs"], expected)

    def test_the_records_outrank_the_stated_count(self, tmp_path, caplog):
        assert open_source(self.dataset(tmp_path, {"shape": [5, 7, 6]}, count=9)).num_examples == 4
        assert "says 9 examples, but there are 4" in caplog.text

    @pytest.mark.parametrize(
        ("info", "count", "message"),
        [
            ({"shape": [5, 7, 7]}, 4, "record 1: 'image/encoded' has 210 bytes, .* 5x7x7"),
            ({"shape": "big"}, 4, 'example_info.json needs a "shape"'),
            (None, 0, "t.pbtxt has no num_examples"),
            (None, "many", "t.pbtxt, line 3"),
        ],
    )
    def test_mistakes(self, tmp_path, info, count, message):
        with pytest.raises(UsageError, match=message):
            open_source(self.dataset(tmp_path, info, count))
