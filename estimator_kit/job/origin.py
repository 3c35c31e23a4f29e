"""Tells which weights a run began from, and refuses a job that asks for others."""

import dataclasses
import hashlib
import json
import os
import re
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.config import file
from estimator_kit.config.options import GROUPS, Options, as_params
from estimator_kit.config.options.run import WarmStartOptions
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import is_on_this_machine, local_path
from estimator_kit.pretrained import model, weights
from estimator_kit.storage import checkpoints

_RULES = [name for name in GROUPS[WarmStartOptions] if name != "init_checkpoint"]
_EARLIER_CONFIG = re.compile(r"(?P<number>\d+)-until-step-(?P<step>\d+)\.yaml")
_BLOCK_BYTES = 1 << 24


@dataclasses.dataclass(frozen=True)
class StartingWeights:
    """Identifies the weights that `--init-checkpoint` or `--pretrained` names."""

    name: str
    paths: list[str] = dataclasses.field(default_factory=list)
    """The files that tell them from others."""
    digest: str | None = None
    """Of those files. None for a model on a hub, or if the files are not there."""


@dataclasses.dataclass(frozen=True)
class Origin:
    """Names the weights that start a run. It names none for a start from random weights."""

    init_checkpoint: StartingWeights | None
    pretrained: StartingWeights | None
    rules: dict[str, Any]
    """The other options of the warm start that are set."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Origin":
        """Reads what `dataclasses.asdict` has made of one."""
        checkpoint, pretrained = fields["init_checkpoint"], fields["pretrained"]
        return cls(
            StartingWeights(**checkpoint) if checkpoint else None,
            StartingWeights(**pretrained) if pretrained else None,
            fields["rules"],
        )

    def with_names_from(self, other: "Origin") -> "Origin":
        """Returns this origin with the other's names for the same weights, which have moved."""
        moved: dict[str, Any] = {}
        for name in ("init_checkpoint", "pretrained"):
            was, now = getattr(self, name), getattr(other, name)
            if was and now and was.digest and was.digest == now.digest:
                moved[name] = now
        return dataclasses.replace(self, **moved)

    def with_content_from(self, other: "Origin") -> "Origin":
        """Returns this origin with what the same names hold in the other, which may be newer."""
        newer: dict[str, Any] = {}
        for name in ("init_checkpoint", "pretrained"):
            was, now = getattr(self, name), getattr(other, name)
            if was and now and _resolved(was.name) == _resolved(now.name):
                newer[name] = now
        return dataclasses.replace(self, **newer)


def asked_for(options: Options, sidecars: Mapping[str, str]) -> Origin:
    """Returns the origin that a job names. `sidecars` are those of its model_fn."""
    pretrained = json.loads(sidecars[model.FILE])["name"] if model.FILE in sidecars else None
    return Origin(_identified(options.init_checkpoint), _identified(pretrained), _rules(options))


def from_configs(folder: str) -> Origin:
    """Returns the origin of a run that has recorded none, from the config of its first steps."""
    first = os.path.join(folder, file.NAME)
    earlier = os.path.join(folder, file.EARLIER)
    matches = map(_EARLIER_CONFIG.fullmatch, files.names_in(earlier))
    with_steps = [match for match in matches if match and int(match["step"]) > 0]
    if with_steps:
        oldest = min(with_steps, key=lambda match: int(match["number"]))
        first = os.path.join(earlier, oldest.string)
    is_ours = tf.io.gfile.exists(first) and file.run_that_wrote(first)
    values = file.load(first) if is_ours else {}
    kept = model.Pretrained.stored_in(folder)
    pretrained = values.get("pretrained") or (kept.name if kept else None)
    checkpoint = values.get("init_checkpoint")
    return Origin(
        StartingWeights(checkpoint) if checkpoint else None,
        StartingWeights(pretrained) if pretrained else None,
        _rules(Options(**values)),
    )


def check_same(began: Origin, asked: Origin, folder: str, was_cut_off: bool) -> None:
    """Raises UsageError if a job names other weights than the run began from. It may name none."""
    was, now = began.init_checkpoint, asked.init_checkpoint
    # The run's own last checkpoint is what a resume loads anyway.
    is_own = now and now.digest == _digest(_identifying_files(folder))
    if now and not is_own and not _are_same(was, now, was_cut_off):
        raise UsageError(
            f"The run in {folder} began from {_described(was, now) or 'no --init-checkpoint'}, so "
            f"--init-checkpoint={now.name} would not be loaded. Give a new --model-dir to start "
            "from it, or leave out --init-checkpoint to resume that run."
        )
    was, now = began.pretrained, asked.pretrained
    # The run's own folder stands for the model that it began with.
    if now and _resolved(now.name) != _resolved(folder) and not _are_same(was, now, was_cut_off):
        way_on = f"give --pretrained={folder}" if was else "leave out --pretrained"
        raise UsageError(
            f"The run in {folder} began with {_described(was, now) or 'no pretrained model'}, so "
            f"--pretrained={now.name} would not be loaded. Give a new --model-dir to start from "
            f"it, or {way_on} to resume that run."
        )
    changed = [name for name in _RULES if began.rules.get(name) != asked.rules.get(name)]
    if changed and (asked.init_checkpoint or asked.rules):
        name = changed[0]
        raise UsageError(
            f"The run in {folder} began with {flag(name)} {_shown(began.rules.get(name))}, and "
            f"it is now {_shown(asked.rules.get(name))}. Give a new --model-dir to start in this "
            "way, or leave out the --init flags to resume that run."
        )


def _are_same(was: StartingWeights | None, now: StartingWeights, was_cut_off: bool) -> bool:
    """Returns whether the weights that a job names are those that the run began from."""
    if was is None:
        return False
    is_named_alike = _resolved(was.name) == _resolved(now.name)
    if not was.digest or not now.digest:  # A resume does not need the files.
        return is_named_alike
    if was.digest == now.digest:
        return True
    # A model directory that has trained on since must not keep a restart from resuming.
    has_trained_on = was.paths != now.paths and _digest(was.paths) in (None, was.digest)
    return is_named_alike and has_trained_on and was_cut_off


def _described(was: StartingWeights | None, now: StartingWeights) -> str | None:
    """Names the weights that the run began from, for an error about those named `now`."""
    if was and _resolved(was.name) == _resolved(now.name):
        return f"other weights than {was.name} holds now"
    return was.name if was else None


def _resolved(place: str) -> str:
    local = local_path(os.path.expanduser(place))
    return os.path.realpath(local) if local else place.rstrip("/")


def _rules(options: Options) -> dict[str, Any]:
    params = as_params(options)
    return {name: params[name] for name in _RULES if params[name]}


def _shown(rule: Any) -> str:
    return "not set" if rule is None else f"set to {rule}"


def _identified(name: str | None) -> StartingWeights | None:
    if name is None:
        return None
    paths = _identifying_files(name)
    return StartingWeights(name, paths, _digest(paths))


def _identifying_files(place: str) -> list[str]:
    """Returns a checkpoint's index, which has a checksum of each tensor, or the safetensors."""
    place = os.path.expanduser(place)
    prefixes = [os.path.join(place, "variables", "variables"), checkpoints.prefix_of(place)]
    names = files.names_in(place) if tf.io.gfile.isdir(place) else []
    if names:
        prefixes += checkpoints.paths_in_index(place)[-1:]
        prefixes += reversed(checkpoints.on_disk(place).values())
    for prefix in prefixes:
        if tf.io.gfile.exists(f"{prefix}.index"):
            return [f"{prefix}.index"]
    paths = [os.path.join(place, name) for name in names] or [place]
    return [path for path in paths if path.endswith((weights.SUFFIX, ".index"))]


def _digest(paths: list[str]) -> str | None:
    """Returns None if a file is gone. Safetensors on a bucket go by their size and date."""
    if not paths or not all(map(tf.io.gfile.exists, paths)):
        return None
    digest = hashlib.sha256()
    for path in paths:
        if path.endswith(weights.SUFFIX) and not is_on_this_machine(path):
            stat = tf.io.gfile.stat(path)
            digest.update(b"%d %d" % (stat.length, stat.mtime_nsec))
            continue
        with tf.io.gfile.GFile(path, "rb") as stream:
            while block := stream.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()
