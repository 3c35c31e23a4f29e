"""Narrow ResNets with seeded weights, and a photo. The tests and the fixture script share them."""

import json

import numpy as np
import safetensors.numpy
import sklearn.datasets

CHANNELS, CLASSES = [4, 4, 6, 8], 3
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
DEPTHS = {"resnet18": [2, 2, 2, 2], "resnet50": [3, 4, 6, 3]}
SIZES = [(32, 32), (45, 61)]
REAL = {
    "timm/resnet18.a1_in1k": "resnet18",
    "timm/resnet50.a1_in1k": "resnet50",
    "microsoft/resnet-50": "resnet50",
}


def photo(height=224, width=224):
    """A part of scikit-learn's `china.jpg`, by danielbuechele."""
    return sklearn.datasets.load_sample_image("china.jpg")[100 : 100 + height, 80 : 80 + width]


def layers(network):
    """Yields each convolution's stage, block, place in the block or None, and shape."""
    inputs = 64
    for stage, (channels, depth) in enumerate(zip(CHANNELS, DEPTHS[network], strict=True)):
        inner = [(channels, 3), (channels, 3)]
        if network == "resnet50":
            inner = [(channels, 1), (channels, 3), (4 * channels, 1)]
        for block in range(depth):
            if inputs != inner[-1][0] or (stage and not block):
                yield stage, block, None, (inner[-1][0], inputs, 1, 1)
            for place, (outputs, size) in enumerate(inner):
                yield stage, block, place, (outputs, inputs, size, size)
                inputs = outputs


def names(library, stage, block, place):
    """Returns those of a convolution and its batch norm."""
    if library == "transformers":
        part = "shortcut" if place is None else f"layer.{place}"
        start = f"resnet.encoder.stages.{stage}.layers.{block}.{part}"
        start = "resnet.embedder.embedder" if stage is None else start
        return f"{start}.convolution", f"{start}.normalization"
    start = "" if stage is None else f"layer{stage + 1}.{block}."
    if place is None:
        return f"{start}downsample.0", f"{start}downsample.1"
    return f"{start}conv{place + 1}", f"{start}bn{place + 1}"


def weights(network, library):
    random, found = np.random.RandomState(0), {}
    for *where, shape in [(None, None, 0, (64, 3, 7, 7)), *layers(network)]:
        convolution, norm = names(library, *where)
        found[f"{convolution}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for name in ("weight", "running_var"):
            found[f"{norm}.{name}"] = random.uniform(0.5, 1.3, shape[0])
        for name in ("bias", "running_mean"):
            found[f"{norm}.{name}"] = random.normal(0, 0.2, shape[0])
    head = "fc" if library == "timm" else "classifier.1"
    found[f"{head}.weight"] = random.normal(0, 0.3, (CLASSES, shape[0]))
    found[f"{head}.bias"] = random.normal(0, 0.3, CLASSES)
    return {name: x.astype(np.float32) for name, x in found.items()}


def write(folder, network="resnet18", library="timm", **changes):
    folder.mkdir(parents=True, exist_ok=True)
    if library == "timm":
        inputs = {"input_size": [3, 32, 32], "mean": MEAN, "std": STD}
        config = {"architecture": network, "num_classes": CLASSES, "pretrained_cfg": inputs}
        config["model_args"] = {"channels": CHANNELS}
    else:
        factor, kind = (4, "bottleneck") if network == "resnet50" else (1, "basic")
        config = {"model_type": "resnet", "layer_type": kind, "depths": DEPTHS[network]}
        config |= {"hidden_sizes": [factor * x for x in CHANNELS], "num_labels": CLASSES}
        inputs = {"size": {"shortest_edge": 32}, "image_mean": MEAN, "image_std": STD}
        (folder / "preprocessor_config.json").write_text(json.dumps(inputs))
    (folder / "config.json").write_text(json.dumps(config | changes))
    path = folder / "model.safetensors"
    safetensors.numpy.save_file(weights(network, library), path, {"format": "pt"})
    return folder
