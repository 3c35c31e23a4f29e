"""ResNet 18 and 50, as `timm` and `transformers` save them."""

import re
from typing import Any

from estimator_kit.pretrained.architecture import Architecture, Config, Description, Folder

DEPTHS = {"resnet18": [2, 2, 2, 2], "resnet50": [3, 4, 6, 3]}
EXPANSION = {"resnet18": 1, "resnet50": 4}
"""How much wider a block's output is than its inner layers."""
DEFAULTS: Config = {
    "stem": 64,
    "channels": [64, 128, 256, 512],
    "image_size": [224, 224],
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}

_BLOCKS = {"basic": "resnet18", "bottleneck": "resnet50"}
_PLAIN = {
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
    "hidden_act": "relu",
    "num_channels": 3,
    "in_chans": 3,
    "global_pool": "avg",
}
_TRAINING_ONLY = ("num_classes", "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last")
_LAYER = re.compile(r"((?:layer\d\.\d+\.)?(?:conv\d|bn\d|downsample\.[01])|fc)\.(\w+)")
_NORM_WEIGHTS = {
    "weight": "gamma",
    "bias": "beta",
    "running_mean": "moving_mean",
    "running_var": "moving_variance",
}
_FROM_TRANSFORMERS: tuple[tuple[str, Any], ...] = (
    (r"^(resnet\.)?embedder\.embedder\.", "layer.0."),
    (r"^(?:resnet\.)?encoder\.stages\.(\d)\.layers\.", lambda x: f"layer{int(x[1]) + 1}."),
    (r"\blayer\.(\d)\.convolution", lambda x: f"conv{int(x[1]) + 1}"),
    (r"\blayer\.(\d)\.normalization", lambda x: f"bn{int(x[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
    (r"^classifier\.1\.", "fc."),
)


def _describe(folder: Folder) -> Description | None:
    """Returns the description of a ResNet, or None for another model."""
    given = folder.json("config.json")
    try:
        if given.get("architecture") in DEPTHS:
            network, found = given["architecture"], _timm_config(given, folder)
        elif given.get("model_type") == "resnet":
            network, found = _transformers_config(given, folder)
        else:
            return None
        config = DEFAULTS | {name: x for name, x in found.items() if x is not None}
        for name in ("channels", "image_size", "mean", "std"):
            # The strict zip refuses a list of the wrong length.
            kind = type(DEFAULTS[name][0])
            config[name] = [kind(x) for x, _ in zip(config[name], DEFAULTS[name], strict=True)]
    except (TypeError, ValueError, AttributeError, LookupError) as error:
        raise folder.refusal(f"its config is damaged ({error}). Fetch it again.") from None
    return Description(network, config)


def _timm_config(given: Config, folder: Folder) -> Config:
    inputs, arguments = given.get("pretrained_cfg", given), given.get("model_args", {})
    channels, *size = inputs.get("input_size", [3])
    changed = {k: x for k, x in arguments.items() if k not in ("channels", *_TRAINING_ONLY)}
    pool = given.get("global_pool", "avg")
    _check_plain({"in_chans": channels, "global_pool": pool} | changed, folder)
    scaling = {name: inputs.get(name) for name in ("mean", "std")}
    return {"channels": arguments.get("channels"), "image_size": size or None, **scaling}


def _transformers_config(given: Config, folder: Folder) -> tuple[str, Config]:
    """Returns the network's name and its config, with None for what is not stated."""
    network = _BLOCKS[given.get("layer_type", "bottleneck")]
    if (depths := given.get("depths", DEPTHS["resnet50"])) != DEPTHS[network]:
        raise folder.refusal(f"its stages have {depths} blocks. Choose a ResNet 18 or 50.")
    _check_plain({name: x for name, x in given.items() if name in _PLAIN}, folder)
    inputs, widths = folder.json("preprocessor_config.json"), given.get("hidden_sizes")
    size = inputs.get("size")
    if isinstance(size, dict):
        size = size.get("shortest_edge") or [size["height"], size["width"]]
    is_normalized = inputs.get("do_normalize", True)
    channels = [width // EXPANSION[network] for width in widths] if widths else widths
    return network, {
        "stem": int(given.get("embedding_size") or DEFAULTS["stem"]),
        "channels": channels,
        "image_size": [size, size] if isinstance(size, int) else size,
        "mean": inputs.get("image_mean") if is_normalized else [0] * 3,
        "std": inputs.get("image_std") if is_normalized else [1] * 3,
    }


def _check_plain(settings: Config, folder: Folder) -> None:
    """Refuses any setting that a plain ResNet does not have, or has otherwise.

    Some variants have the plain network's weights, and would silently compute otherwise.
    """
    for name, value in settings.items():
        if name not in _PLAIN or value != _PLAIN[name]:
            raise folder.refusal(f"its {name} is {value}, unlike a plain ResNet's. Choose another.")


def _our_name(name: str) -> str | None:
    """Returns our variable's name for a weight of `timm` or `transformers`, or None."""
    for old, new in _FROM_TRANSFORMERS:
        name = re.sub(old, new, name)
    found = _LAYER.fullmatch(name)
    if not found:
        return None
    layer = found[1].replace("downsample.0", "downsample_conv")
    layer = layer.replace("downsample.1", "downsample_bn").replace(".", "/")
    kinds = _NORM_WEIGHTS if "bn" in layer else {"weight": "kernel", "bias": "bias"}
    return f"resnet/{layer}/{kinds[found[2]]}" if found[2] in kinds else None


ARCHITECTURE = Architecture(
    describe=_describe,
    our_name=_our_name,
    body="^resnet/(?!fc/)",
    classifier={"resnet/fc/kernel": 1, "resnet/fc/bias": 0},
)
