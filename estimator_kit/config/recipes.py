"""The usual settings for fine-tuning, which `--pretrained` makes the defaults."""

from collections.abc import Mapping
from typing import Any

# Those of Devlin et al.'s `run_classifier.py`, at the rate that their README uses.
_BERT = {
    "num_epochs": 3.0,
    "train_batch_size": 32,
    "optimizer": "adamw",
    "learning_rate": 2e-5,
    "schedule": "polynomial",
    "warmup_proportion": 0.1,
    "clip_norm": 1.0,
    "save_checkpoints_steps": 1000,
}
_RESNET = {
    "num_epochs": 10.0,
    "train_batch_size": 32,
    "optimizer": "adamw",
    "learning_rate": 1e-3,
    "schedule": "cosine",
    "warmup_proportion": 0.1,
    "save_checkpoints_steps": 1000,
}


def defaults_for(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the defaults that these options call for. It must tell without the model's files."""
    if not values.get("pretrained") or values.get("model_fn"):
        return {}
    is_bert = values.get("model") == "bert" or values.get("text_column")
    if not is_bert and ":" in (values.get("model") or ""):
        return {}  # A network of one's own may be of either family.
    defaults: dict[str, Any] = dict(_BERT if is_bert else _RESNET)
    if is_bert and values.get("optimizer", "adamw") in ("adam", "adamw"):
        defaults["epsilon"] = 1e-6
    if values.get("input_fn") and not values.get("num_epochs"):
        defaults.pop("num_epochs", None)  # Its number of examples is unknown.
    return defaults
