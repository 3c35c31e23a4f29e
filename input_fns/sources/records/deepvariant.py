"""DeepVariant's dataset config and `example_info.json`."""

import dataclasses
import json
import os
import re
from typing import Any, TypeGuard

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from input_fns.reading import files, lines, paths
from input_fns.sources.records.feature_lists import FeatureMap

CLASSES = ["homozygous_reference", "heterozygous", "homozygous_alternate"]
INFO_FILE = "example_info.json"

_MAX_BYTES = 1 << 24
_SHARD_NUMBER = re.compile(r"-\d{5,}-of-0*(\d+)(?=[^/]*$)")


@dataclasses.dataclass(frozen=True)
class Config:
    """A dataset config: the record files, and how many examples it says they hold."""

    paths: list[str]
    num_examples: int


def is_config(start: bytes) -> bool:
    """Returns whether a file that starts with these bytes is a dataset config."""
    return re.search(rb"(^|\s)tfrecord_path\s*:", start) is not None


def is_example(features: FeatureMap) -> bool:
    """Returns whether these are the features of one of DeepVariant's pileups."""
    return "image/encoded" in features and ("variant/encoded" in features or "locus" in features)


def read_config(path: str) -> Config:
    """Reads a dataset config, and expands its `tfrecord_path` into files."""
    try:
        config = text_format.Parse(_text(path), _config_message()())
    except text_format.ParseError as error:
        line = f", line {error.GetLine()}" if error.GetLine() else ""
        cause = re.sub(r"^\d+:\d+ : ", "", str(error))
        raise UsageError(f"{path}{line}: this is no DeepVariant dataset config. {cause}") from None
    for name in ("name", "tfrecord_path", "num_examples"):
        if not getattr(config, name):
            raise UsageError(f"{path} has no {name}, or an empty one. Add it.")
    specs = split_commas(config.tfrecord_path)
    try:
        found = [each for spec in specs for each in _expand(spec, os.path.dirname(path))]
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not found:
        raise UsageError(f"{path} has no tfrecord_path, or an empty one. Add it.")
    return Config(list(dict.fromkeys(found)), config.num_examples)


def find_info(record_path: str, config_path: str | None) -> dict[str, Any] | None:
    """Returns the `example_info.json` that lies beside the records or the config, if any."""
    folders = [os.path.dirname(path) for path in (record_path, config_path) if path]
    spellings = (record_path, _SHARD_NUMBER.sub(r"@\1", record_path), config_path)
    choices = [f"{path}.{INFO_FILE}" for path in spellings if path]
    choices += [
        os.path.join(x, name) for x in folders for name in (INFO_FILE, f"model.{INFO_FILE}")
    ]
    path = next(filter(files.is_file, choices), None)
    return _read_info(path) if path else None


def check_same_channels(record_path: str, config_path: str | None, trained: dict[str, Any]) -> None:
    """Refuses records whose `example_info.json` lists other channels than `trained`."""
    own = (find_info(record_path, config_path) or {}).get("channels")
    if own and trained.get("channels") not in (None, own):
        raise UsageError(
            f"The {INFO_FILE} of {record_path} lists the channels {own}, but the training data has "
            f"{trained['channels']}. Make both with the same settings."
        )


def kept_channels(info: dict[str, Any] | None) -> list[int] | None:
    """Returns the positions of the channels that the model sees, or None for all."""
    if not info or not info.get("ablation_channels"):
        return None
    return [i for i, each in enumerate(info["channels"]) if each not in info["ablation_channels"]]


def _expand(spec: str, folder: str) -> list[str]:
    """Returns the files that one entry of `tfrecord_path` names.

    A relative path starts at the working folder, as in DeepVariant, or else at the config.
    """
    try:
        return paths.expand([spec])
    except UsageError:
        if os.path.isabs(spec) or "://" in spec:
            raise
    return paths.expand([os.path.join(folder, spec)])


def _read_info(path: str) -> dict[str, Any]:
    try:
        info = json.loads(_text(path))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    shape = info.get("shape") if isinstance(info, dict) else None
    if not _is_numbers(shape) or len(shape) != 3 or min(shape) < 1:
        raise UsageError(f'{path} needs a "shape" of three numbers, such as [100, 221, 6].')
    if dropped := info.get("ablation_channels"):
        channels = info.get("channels")
        is_valid = (
            _is_numbers(channels)
            and _is_numbers(dropped)
            and len(channels) == shape[2]
            and set(dropped) < set(channels)
        )
        if not is_valid:
            raise UsageError(
                f'In {path}, "channels" must name each channel, and "ablation_channels" some.'
            )
    return info


def _is_numbers(value: Any) -> TypeGuard[list[int]]:
    return isinstance(value, list) and all(type(each) is int for each in value)


def _text(path: str) -> str:
    if files.size(path) > _MAX_BYTES:
        raise UsageError(f"{path} is over 16 MiB, too large to describe a data set.")
    return "".join(lines.lines(path, lines.encoding_of(path, None)))


def _config_message() -> Any:
    """Returns the protobuf class of a dataset config, built here to need no DeepVariant."""
    file = descriptor_pb2.FileDescriptorProto(name="dataset.proto")
    message = file.message_type.add(name="DatasetConfig")
    field = descriptor_pb2.FieldDescriptorProto
    message.field.add(name="name", number=1, type=field.TYPE_STRING)
    message.field.add(name="tfrecord_path", number=2, type=field.TYPE_STRING)
    message.field.add(name="num_examples", number=3, type=field.TYPE_UINT64)
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(described.message_types_by_name["DatasetConfig"])
