"""BERT, as Google published it and as `transformers` saves it."""

import json
import re

from estimator_kit.pretrained import word_pieces
from estimator_kit.pretrained.architecture import Architecture, Config, Description, Folder

DEFAULTS: Config = {
    "vocab_size": 30522,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "max_position_embeddings": 512,
    "type_vocab_size": 2,
    "hidden_act": "gelu",
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "initializer_range": 0.02,
    "layer_norm_eps": 1e-12,
}

_ACTIVATIONS = {
    **dict.fromkeys(["gelu", "gelu_python"], "gelu"),
    **dict.fromkeys(["gelu_tanh", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"], "gelu_tanh"),
    "relu": "relu",
}
_RENAMES = (
    (r"^(?!bert\.)(?=embeddings\.|encoder\.layer\.|pooler\.)", "bert."),
    (r"\.layer\.(\d+)", r".layer_\1"),
    (r"_embeddings\.weight$", "_embeddings"),
    (r"LayerNorm\.weight$", "LayerNorm.gamma"),
    (r"LayerNorm\.bias$", "LayerNorm.beta"),
    (r"\.weight$", ".kernel"),
)
_CLASSIFIER = {"classifier.weight": "output_weights", "classifier.bias": "output_bias"}


def _stored_config(folder: Folder) -> Config | None:
    """Returns the config of `transformers` or else Google's, or None if it is no BERT."""
    given = folder.json("config.json")
    googles = folder.json("bert_config.json")
    # The first releases of `transformers` did not name the type.
    is_unnamed = "model_type" not in given and "type_vocab_size" in given
    if given.get("model_type") == "bert" or is_unnamed:
        return given
    if not googles:
        return None
    if googles.get("hidden_act", "gelu") == "gelu":
        # Google's code computes GELU through tanh, and has the same name for it.
        return googles | {"hidden_act": "gelu_tanh"}
    return googles


def _describe(folder: Folder) -> Description | None:
    """Returns the description of a BERT, and refuses the variants that our network is not."""
    given = _stored_config(folder)
    if given is None:
        return None
    config: Config = {name: given.get(name, usual) for name, usual in DEFAULTS.items()}
    for name, value in config.items():
        kind = int | float if isinstance(DEFAULTS[name], float) else type(DEFAULTS[name])
        if not isinstance(value, kind):
            raise folder.refusal(f"its {name} is {value!r}. Give one like {DEFAULTS[name]!r}.")
    if config["hidden_act"] not in _ACTIVATIONS:
        raise folder.refusal(f"its activation is {config['hidden_act']}. Choose one with GELU.")
    required = {
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "embedding_size": config["hidden_size"],
    }
    for name, value in required.items():
        if given.get(name, value) != value:
            raise folder.refusal(f"its {name} is {given[name]}, unlike BERT's. Choose another.")
    config["hidden_act"] = _ACTIVATIONS[config["hidden_act"]]
    return Description("bert", config, word_pieces.in_folder(folder, config["vocab_size"]))


def _our_name(name: str) -> str | None:
    """Returns our variable's name for a weight of `transformers`, or None if we have none."""
    if name in _CLASSIFIER:
        return _CLASSIFIER[name]
    for old, new in _RENAMES:
        name = re.sub(old, new, name)
    return name.replace(".", "/") if name.startswith("bert.") else None


def _sidecars(config: Config) -> dict[str, str]:
    activation = config["hidden_act"].removesuffix("_tanh")
    return {"bert_config.json": json.dumps(config | {"hidden_act": activation}, indent=2) + "\n"}


ARCHITECTURE = Architecture(
    describe=_describe,
    our_name=_our_name,
    body="^bert/(embeddings|encoder)/",
    classifier=dict.fromkeys(_CLASSIFIER.values(), 0),
    sidecars=_sidecars,
)
