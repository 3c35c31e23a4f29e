"""Examples per second from `input_fn_builder`, against tf.data written by hand for each data set.

Run `python -m benchmarks.input_speed`. The two alternate, each in a fresh graph and session.
"""

import functools
import pathlib
import statistics
import tempfile
import time

import tensorflow.compat.v1 as tf

import input_fns
from benchmarks import input_data

AUTO = tf.data.AUTOTUNE
ROUNDS, WARM_UP_SECONDS, TIMED_SECONDS = 5, 1.5, 2.5
LABEL = {"label": tf.io.FixedLenFeature([], tf.int64)}
IMAGE = LABEL | {"image/encoded": tf.io.FixedLenFeature([], tf.string)}


def records(folder, buffer, compression=""):
    files = tf.data.Dataset.list_files(f"{folder}/*").repeat()
    read = functools.partial(
        tf.data.TFRecordDataset, compression_type=compression, buffer_size=1 << 18
    )
    mixed = files.interleave(
        read, input_data.SHARDS, num_parallel_calls=AUTO if compression else None
    )
    return mixed.shuffle(buffer)


def tuned_tokens(folder, batch_size):
    spec = LABEL | {"ids": tf.io.FixedLenFeature([128], tf.int64)}
    batches = records(folder, 100_000).batch(batch_size, drop_remainder=True)
    return batches.map(lambda x: tf.io.parse_example(x, spec), AUTO)


def tuned_pileups(folder, batch_size):
    def parse(batch):
        parsed = tf.io.parse_example(batch, IMAGE)
        pixels = tf.reshape(tf.io.decode_raw(parsed["image/encoded"], tf.uint8), [-1, 100, 221, 6])
        return tf.cast(pixels, tf.float32) / 255, parsed["label"]

    return records(folder, 1024, "GZIP").batch(batch_size, drop_remainder=True).map(parse, AUTO)


def photo(content):
    return tf.image.resize(tf.io.decode_jpeg(content, 3), [224, 224]) / 255


def tuned_photo_records(folder, batch_size):
    def parse(record):
        parsed = tf.io.parse_single_example(record, IMAGE)
        return photo(parsed["image/encoded"]), parsed["label"]

    return records(folder, 1024).map(parse, AUTO).batch(batch_size, drop_remainder=True)


def files_with_labels(folder):
    paths = sorted(folder.glob("*/*"))
    pairs = (list(map(str, paths)), [int(path.parent.name) for path in paths])
    return tf.data.Dataset.from_tensor_slices(pairs).shuffle(len(paths)).repeat()


def tuned_photo_folder(folder, batch_size):
    examples = files_with_labels(folder).map(lambda x, y: (photo(tf.io.read_file(x)), y), AUTO)
    return examples.batch(batch_size, drop_remainder=True)


def tuned_thumbnail_folder(folder, batch_size):
    def read(path, label):
        return tf.ensure_shape(tf.io.decode_png(tf.io.read_file(path), 3), [32, 32, 3]), label

    batches = files_with_labels(folder).map(read, AUTO).batch(batch_size, drop_remainder=True)
    return batches.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y), AUTO)


def cases(root):
    """Yields a name, a folder, a batch size, our settings and the peer."""
    write, images, resized = input_data.write_records, input_data.write_images, {"image_size": 224}
    yield (
        "records of 128 tokens",
        write(root / "a", input_data.tokens, 400_000),
        256,
        {},
        tuned_tokens,
    )
    folder = write(root / "b", input_data.pileup, 4096, "GZIP")
    yield "gzip records of 100x221x6 pixels", folder, 32, {}, tuned_pileups
    folder = write(root / "c", input_data.photo, 4096)
    yield "records of 375x500 JPEGs", folder, 32, resized, tuned_photo_records
    folder = images(root / "d", input_data.photo, 2000, "jpg")
    yield "folder of 375x500 JPEGs", folder, 32, resized, tuned_photo_folder
    folder = images(root / "e", input_data.thumbnail, 30_000, "png")
    yield "folder of 32x32 PNGs", folder, 128, {}, tuned_thumbnail_folder


def batches_per_second(make):
    with tf.Graph().as_default(), tf.Session() as session:
        iterator = tf.data.make_initializable_iterator(make())
        session.run(iterator.initializer)
        draw = session.make_callable(tf.nest.flatten(iterator.get_next())[0].op)
        draw()
        for seconds in (WARM_UP_SECONDS, TIMED_SECONDS):
            start, count = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < seconds:
                draw()
                count += 1
        return count / elapsed


def compare(folder, batch_size, settings, peer):
    input_fn = input_fns.input_fn_builder(input_fns.open_source(folder, **settings), training=True)
    makers = (
        lambda: input_fn({"batch_size": batch_size}),
        lambda: peer(folder, batch_size).prefetch(AUTO),
    )
    rounds = [[batch_size * batches_per_second(make) for make in makers] for _ in range(ROUNDS)]
    ours, tuned = map(statistics.median, zip(*rounds, strict=True))
    ratios = sorted(first / second for first, second in rounds)
    spread = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return f"{ours:,.0f} | {tuned:,.0f} | {spread}"


def main():
    print("| Data | Ours | By hand | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name, *case in cases(pathlib.Path(root)):
            print(f"| {name} | {compare(*case)} |", flush=True)


if __name__ == "__main__":
    main()
