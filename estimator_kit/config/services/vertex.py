"""Reads the folders, managed data and tuning trial of a job on Vertex AI or AI Platform."""

from collections.abc import Mapping
from typing import Any

from estimator_kit.config.services.base import Offer, Offers, data_to_use, offers_from_variables
from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import environment

NAME = "Vertex AI or AI Platform"

_SIGNS = (
    "AIP_MODEL_DIR", "AIP_CHECKPOINT_DIR", "AIP_TENSORBOARD_LOG_DIR", "AIP_TRAINING_DATA_URI",
    "AIP_VALIDATION_DATA_URI", "AIP_TEST_DATA_URI", "CLOUD_ML_JOB_ID", "CLOUD_ML_TRIAL_ID",
)  # fmt: skip


def is_detected() -> bool:
    """Returns whether any of the service's variables is set."""
    return any(map(environment.text, _SIGNS))


def offers(given: Mapping[str, Any]) -> Offers:
    """Returns the folders and the managed data that the job provides."""
    folders = offers_from_variables(
        model_dir="AIP_CHECKPOINT_DIR",
        export_dir="AIP_MODEL_DIR",
        tensorboard_dir="AIP_TENSORBOARD_LOG_DIR",
    )
    if "export_dir" in folders and "export_dir" not in given:
        folders["export_numbered"] = Offer(False, "AIP_MODEL_DIR")
    return folders | _managed_data(given)


def _managed_data(given: Mapping[str, Any]) -> Offers:
    is_test = given.get("mode") == "eval" and environment.text("AIP_TEST_DATA_URI")
    uris = offers_from_variables(
        train_data="AIP_TRAINING_DATA_URI",
        eval_data="AIP_TEST_DATA_URI" if is_test else "AIP_VALIDATION_DATA_URI",
    )
    data = data_to_use(uris, given)
    kind = (environment.text("AIP_DATA_FORMAT") or "").lower()
    if kind in ("bigquery", "jsonl") or any(x.value.startswith("bq://") for x in data.values()):
        if "train_data" in data:
            raise UsageError(
                f"AIP_TRAINING_DATA_URI is a {kind or 'bigquery'} data set, and of the managed "
                "ones only csv is built in. Give --train-data, or an --input-fn that reads it."
            )
        return {}
    # The files' names need not end in .csv.
    if kind == "csv" and data and not (given.get("train_data") or given.get("eval_data")):
        data["data_format"] = Offer("csv", "AIP_DATA_FORMAT")
    return data


def trial() -> str | None:
    """Returns the tuning trial that this job is."""
    found = [environment.text("CLOUD_ML_TRIAL_ID")]
    for name in ("TF_CONFIG", "CLUSTER_SPEC"):
        task = environment.field(name, environment.json_value(name, dict), "task", dict)
        found.append(task.get("trial"))
    return next((str(each) for each in found if each), None)
