"""Writes the examples' data into `data/`, and prints the scores that a model has to beat."""

import argparse
import gzip
import json
import pathlib
import shutil
from pydoc_data.topics import topics

import numpy as np
import tensorflow as tf
from PIL import Image

PILEUP_SHAPE = (100, 221, 6)
ARTICLES = [
    "top",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
# By Fashion-MNIST's label: 1 is clothing, 2 footwear and 3 a bag.
GROUPS = np.uint8([1, 1, 1, 1, 1, 2, 1, 2, 3, 2])


def fashion(folder, source):
    folder.mkdir(parents=True, exist_ok=True)
    for path in source.glob("*-ubyte.gz"):
        shutil.copy(path, folder)


def pictures_and_labels(source, prefix):
    images, labels = (
        np.frombuffer(gzip.decompress((source / name).read_bytes()), np.uint8, offset=offset)
        for name, offset in (
            (f"{prefix}-images-idx3-ubyte.gz", 16),
            (f"{prefix}-labels-idx1-ubyte.gz", 8),
        )
    )
    return images.reshape(-1, 28, 28), labels


def class_folders(folder, source, prefix, count):
    images, labels = pictures_and_labels(source, prefix)
    for number, (image, label) in enumerate(zip(images[:count], labels[:count], strict=True)):
        (folder / ARTICLES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / ARTICLES[label] / f"{number:05}.png")


def masks(folder, source, prefix, count):
    """A pixel belongs to the article if it is not nearly black."""
    images, labels = pictures_and_labels(source, prefix)
    images = images[:count]
    truth = (images > 25) * GROUPS[labels[:count], None, None]
    for kind, arrays in (("images", images), ("masks", truth)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for number, array in enumerate(arrays):
            Image.fromarray(array).save(folder / kind / f"{number:05}.png")
    return (truth == 0).mean() / len(np.unique(truth))


def pileups(folder, name, count, seed):
    """Made-up reads, of which none, half or all support a variant. They are not real genomes."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    with tf.io.TFRecordWriter(str(folder / f"{name}.tfrecord.gz"), "GZIP") as writer:
        for label in random.integers(0, 3, count):
            image = np.zeros(PILEUP_SHAPE, np.uint8)
            reads = random.integers(30, 95)
            image[:reads, :, 0] = random.choice([30, 100, 180, 250], PILEUP_SHAPE[1])
            image[:reads, :, 1:4] = random.integers(100, 255, (reads, 1, 3))
            supports = random.random(reads) < (0.02, 0.5, 0.98)[label]
            image[:reads, :, 4] = np.where(supports, 254, 152)[:, None]
            image[:reads, 110, 5] = 254 * supports
            example = tf.train.Example()
            example.features.feature["image/encoded"].bytes_list.value.append(image.tobytes())
            example.features.feature["image/shape"].int64_list.value.extend(PILEUP_SHAPE)
            example.features.feature["label"].int64_list.value.append(label)
            writer.write(example.SerializeToString())
    config = f'name: "{name}"\ntfrecord_path: "{name}.tfrecord.gz"\nnum_examples: {count}\n'
    (folder / f"{name}.pbtxt").write_text(config)
    info = {"shape": PILEUP_SHAPE, "channels": [1, 2, 3, 4, 5, 6]}
    (folder / "example_info.json").write_text(json.dumps(info))


def text(folder):
    """Python's own help pages. They repeat passages, so each line is kept once."""
    folder.mkdir(parents=True, exist_ok=True)
    stripped = (line.strip() for page in topics.values() for line in page.splitlines())
    lines = list(
        dict.fromkeys(f"{line}\n".encode() for line in stripped if 0 < len(line.encode()) < 80)
    )
    cut = len(lines) * 9 // 10
    train, test = b"".join(lines[:cut]), b"".join(lines[cut:])
    (folder / "train.txt").write_bytes(train)
    (folder / "test.txt").write_bytes(test)
    counts = np.bincount(list(train), minlength=256) + 1
    return np.exp(-np.log(counts / counts.sum())[list(test)].mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--fashion-mnist", type=pathlib.Path, default="/usr/share/datasets/fashion-mnist"
    )
    parser.add_argument("--limit", type=int, default=4000, help="most examples of each kind")
    arguments, data = parser.parse_args(), pathlib.Path("data")
    source, limit = arguments.fashion_mnist, arguments.limit
    if not (source / "train-images-idx3-ubyte.gz").exists():
        parser.error(f"{source} has no Fashion-MNIST. Install Debian's dataset-fashion-mnist.")
    fashion(data / "fashion", source)
    class_folders(data / "articles/train", source, "train", min(limit, 1000))
    class_folders(data / "articles/test", source, "t10k", min(limit, 2000))
    masks(data / "masks/train", source, "train", limit)
    background = masks(data / "masks/test", source, "t10k", min(limit, 1000))
    pileups(data / "pileups", "train", min(limit, 512), seed=0)
    pileups(data / "pileups", "tune", min(limit, 128), seed=1)
    print(f"Mean IoU of predicting only background: {background:.3f}")
    print(f"Unigram perplexity of the test text: {text(data / 'text'):.1f}")


if __name__ == "__main__":
    main()
