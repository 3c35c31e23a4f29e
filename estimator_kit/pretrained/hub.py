"""Finds the folder that `--pretrained` names: on a disk, in a bucket or on Hugging Face."""

import os
import re
from collections.abc import Callable, Sequence

import tensorflow as tf

from estimator_kit.contract import extras
from estimator_kit.contract.errors import UsageError

_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/\w[\w.-]*)?)(?:@(\S+))?", re.ASCII)
_PAGE = "https://huggingface.co/"


def folder_of(name: str, patterns: Sequence[str]) -> str:
    """Returns the folder. A model on the hub is fetched, so far as its files match `patterns`."""
    path = os.path.expanduser(name)
    found = _HUB_NAME.fullmatch(name.removeprefix(_PAGE))
    if not name.startswith(_PAGE):
        if _check_path(tf.io.gfile.isdir, path):
            return path
        if _check_path(tf.io.gfile.exists, path) or _check_path(
            tf.io.gfile.exists, f"{path}.index"
        ):
            raise UsageError(
                f"--pretrained: {name} is a file. Give the folder that also holds the model's "
                "config, or load the weights alone with --init-checkpoint."
            )
    if not found:
        raise UsageError(
            f"--pretrained: there is no folder {name}. Check the path, or give a name on Hugging "
            "Face, such as google-bert/bert-base-uncased."
        )
    hub = extras.imported("huggingface_hub", "pretrained", f"--pretrained={name}")
    try:
        return str(hub.snapshot_download(found[1], revision=found[2], allow_patterns=patterns))
    except Exception as error:  # Its releases differ in their HTTP client, and so in its errors.
        raise UsageError(
            f"--pretrained: {name} is no folder here, and Hugging Face did not deliver it "
            f"({_cause(error)}). Check the name and the network, set HF_TOKEN for a private "
            "model, or give a folder."
        ) from None


def _check_path(check: Callable[[str], bool], path: str) -> bool:
    """Returns `check(path)`, and turns a file system's error into a UsageError."""
    try:
        return bool(check(path))
    except tf.errors.OpError as error:
        raise UsageError(f"--pretrained: cannot read {path}: {error.message}") from None


def _cause(error: BaseException) -> str:
    """Returns the first line of what caused a failed download, without the request's id."""
    first = error.__cause__ or error
    lines = str(first).strip().splitlines() or [type(first).__name__]
    return re.sub(r" ?\(Request ID.*|: None\.$", "", lines[0]).rstrip(". ")
