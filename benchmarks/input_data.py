"""Writes the made-up data sets that the input benchmarks read."""

import io

import numpy as np
import tensorflow as tf
from PIL import Image

SHARDS = 8


def _feature(value):
    if isinstance(value, bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=np.ravel(value)))


def write_records(folder, make, count, compression=""):
    """Repeats 256 distinct examples. Reading one takes as long whatever it holds."""
    random = np.random.default_rng(0)
    distinct = []
    for _ in range(256):
        values = make(random) | {"label": random.integers(10)}
        features = tf.train.Features(feature={name: _feature(x) for name, x in values.items()})
        distinct.append(tf.train.Example(features=features).SerializeToString())
    folder.mkdir()
    for shard in range(SHARDS):
        path = folder / f"data-{shard:05}-of-{SHARDS:05}"
        with tf.io.TFRecordWriter(str(path), compression) as writer:
            for number in range(shard, count, SHARDS):
                writer.write(distinct[number // SHARDS % len(distinct)])
    return folder


def tokens(random):
    return {"ids": random.integers(30_000, size=128)}


def pileup(random):
    pixels = random.integers(0, 4, (100, 221, 6), dtype=np.uint8) * 60
    return {"image/encoded": pixels.tobytes(), "image/shape": pixels.shape}


def photo(random):
    coarse = Image.fromarray(random.integers(0, 256, (30, 40, 3), dtype=np.uint8))
    coarse.resize((500, 375), Image.BICUBIC).save(content := io.BytesIO(), "JPEG", quality=90)
    return {"image/encoded": content.getvalue()}


def thumbnail(random):
    Image.fromarray(random.integers(0, 256, (32, 32, 3), dtype=np.uint8)).save(
        content := io.BytesIO(), "PNG"
    )
    return {"image/encoded": content.getvalue()}


def write_images(folder, make, count, extension):
    random = np.random.default_rng(0)
    distinct = [make(random)["image/encoded"] for _ in range(64)]
    for number in range(count):
        (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number % 10}/{number}.{extension}").write_bytes(distinct[number % 64])
    return folder


def write_table(folder, count):
    random = np.random.default_rng(0)
    rows = [
        ",".join([*map(str, random.normal(size=20).round(4)), f"town {i % 50}", str(i % 2)]) + "\n"
        for i in range(1000)
    ]
    folder.mkdir()
    with open(folder / "data.csv", "w") as file:
        file.write(",".join(f"x{i}" for i in range(20)) + ",town,label\n")
        file.writelines(rows[i % len(rows)] for i in range(count))
