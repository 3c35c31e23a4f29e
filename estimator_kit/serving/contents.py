"""Lists the files of an export, and removes them from a folder that may hold others too."""

import os
import re

import tensorflow as tf

from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.filesystem import files, state_files
from estimator_kit.pretrained import model
from estimator_kit.serving import numeric, weights
from estimator_kit.serving.signatures import GRAPH_FILE, SIDECARS

ORIGIN_FILE = "export.json"
"""Says which step an export is of, and which files it has."""

ORIGIN_PATH = f"{SIDECARS}/{ORIGIN_FILE}"

MODEL_FILES = (GRAPH_FILE, weights.FILE)
"""A reader takes an export for whole once it has one of these."""

_FORMAT = 1
_OF_A_SAVED_MODEL = re.compile(
    r"(saved_model|fingerprint|keras_metadata)\.pb|saved_model\.pbtxt"
    r"|variables/variables\.(index|data-\d+-of-\d+)"
)
_OUR_SIDECARS = (
    DATA_FILE, numeric.RECIPE_FILE, model.FILE, model.TOKENIZER_FILE, "vocab.txt",
    "bert_config.json", "example_info.json",
)  # fmt: skip


def paths_in(folder: str) -> list[str]:
    """Returns the path of each file within the folder."""
    found = []
    for name in files.names_in(folder):
        inner = os.path.join(folder, name)
        found += [f"{name}/{x}" for x in paths_in(inner)] if tf.io.gfile.isdir(inner) else [name]
    return found


def write_origin(folder: str, step: int) -> None:
    """Completes an export with the file that describes it."""
    origin = {"global_step": step, "files": paths_in(folder)}
    state_files.write(os.path.join(folder, ORIGIN_PATH), _FORMAT, origin)


def step_of(folder: str) -> int | None:
    """Returns the step of an export of ours."""
    origin = state_files.read(os.path.join(folder, ORIGIN_PATH), _FORMAT)
    return origin.get("global_step") if origin else None


def remove_export(folder: str) -> None:
    """Removes the export that lies directly in a folder, and no other file.

    `ORIGIN_FILE` stays, so that after a kill it still lists what is left.
    """
    origin = state_files.read(os.path.join(folder, ORIGIN_PATH), _FORMAT)
    if origin and "files" in origin:
        listed = origin["files"]
    else:
        listed = _usual_paths(folder, is_ours=origin is not None)
    inside = [x for x in listed if not os.path.isabs(x) and ".." not in x.split("/")]
    # The model goes first, so that no reader takes the rest for a whole export.
    for path in sorted(inside, key=lambda path: path not in MODEL_FILES):
        parent, name = os.path.split(os.path.join(folder, path))
        for each in files.names_in(parent):
            if each.partition(files.TEMPORARY)[0] == name:  # Or half of it, left by a kill.
                tf.io.gfile.remove(os.path.join(parent, each))
        if os.path.dirname(path) and not files.names_in(parent):
            files.remove(parent)


def _usual_paths(folder: str, is_ours: bool) -> list[str]:
    """Returns the files of an export that does not list them, as far as their names tell."""
    found: list[str] = []
    if tf.saved_model.contains_saved_model(folder):
        variables = [f"variables/{x}" for x in files.names_in(os.path.join(folder, "variables"))]
        found += filter(_OF_A_SAVED_MODEL.fullmatch, [*files.names_in(folder), *variables])
        graph = files.read(os.path.join(folder, GRAPH_FILE)) or b""
        assets = files.names_in(os.path.join(folder, "assets"))
        found += [f"assets/{name}" for name in assets if name.encode() in graph]
    elif is_ours:
        found.append(weights.FILE)
    if is_ours:
        sidecars = files.names_in(os.path.join(folder, SIDECARS))
        found += [f"{SIDECARS}/{name}" for name in _OUR_SIDECARS if name in sidecars]
        if "example_info.json" in sidecars:
            found.append("example_info.json")
    return found
