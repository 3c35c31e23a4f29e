"""Reads and writes config files, which are YAML with the same keys as the flags."""

import json
import logging
import os
import re
from typing import Any

import yaml

from estimator_kit.config.options import GROUPS, MODEL_GROUPS, OPTIONS, Options, as_flags
from estimator_kit.config.options.params import Params, read_value
from estimator_kit.config.parser import near_misses, option_name
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.metrics import usual_direction
from estimator_kit.filesystem.locations import local_path

_logger = logging.getLogger(__name__)

NAME = "config.yaml"
"""In a model directory."""

EARLIER = "earlier-configs"
"""The folder there for those that later commands have replaced."""

_FORMAT = 1
_NULL = "tag:yaml.org,2002:null"
_ABOUT_KEYS = "The keys are the flags that --help lists. Settings of your own go under `params:`."
_MAX_BYTES = 1 << 20
_NO_BREAK_SPACES = re.compile(rb"(?m)^([\w-]+:)(?:\xc2\xa0)+")  # Web pages put them after a key.


def dump(options: Options) -> str:
    """Returns the text of a config file that gives these options."""
    fields = as_flags(options)
    del fields["params"]
    for name, option in OPTIONS.items():
        if option.is_list and option.from_python(fields[name]) != getattr(options, name):
            fields[name] = list(getattr(options, name))  # An item has a comma in it.
    if not (options.model or options.model_fn):
        # The caller made the model in Python, so the defaults of these never applied to it.
        for group in MODEL_GROUPS:
            for name, option in GROUPS[group].items():
                if fields[name] == option.default:
                    fields[name] = None
    text = yaml.safe_dump({"format": _FORMAT, **fields}, sort_keys=False, allow_unicode=True)
    if options.params:
        text += "params:\n"
        for name, value in options.params.items():
            # JSON is YAML too, and its quotes keep text from being read as a number.
            text += f"  {name}: {json.dumps(value, ensure_ascii=False)}\n"
    return text


def load(path: str) -> dict[str, Any]:
    """Returns the options that a file sets."""
    try:
        # Nodes rather than values: they keep their line, and YAML cannot turn `010` into 8.
        root = yaml.compose(_NO_BREAK_SPACES.sub(rb"\1 ", _read(path)), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UsageError(f"{place}: this is not valid YAML in UTF-8 ({problem}).") from None
    if root is None or root.tag == _NULL:
        raise UsageError(f"The config file {path} sets nothing. Fill it in, or leave out --config.")
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path} must have one `key: value` per line, such as `max_steps: 1000`.")
    values: dict[str, Any] = {}
    is_of_a_run = False
    for key, value in root.value:
        if key.value == "format" and str(value.value).isdecimal():
            if value.value != str(_FORMAT):
                raise UsageError(
                    f"{path} has format {value.value}. Upgrade estimator-kit to read it."
                )
            is_of_a_run = True
            continue
        try:
            name = _key(key)
            if name in values:
                raise UsageError(f"{key.value} is set twice. Keep one.")
            values[name] = _value(name, value)
        except UsageError as error:
            raise UsageError(f"{path}, line {key.start_mark.line + 1}: {error}") from None
    return _with_the_plateaus_direction(values, path) if is_of_a_run else values


def load_from_run(model_dir: str) -> dict[str, Any]:
    """Returns the options that a run was trained with, but for its device. Empty if unknown."""
    path = os.path.join(os.path.expanduser(model_dir), NAME)
    local = local_path(path)
    exists = os.path.exists(local) if local else _tensorflow().io.gfile.exists(path)
    if not exists:
        return {}
    try:
        values = load(path)
    except UsageError:
        if _has_format_line(path):
            raise
        return {}  # Many a legacy script leaves a file of this name.
    if any(OPTIONS[name].gives_way for name in values) and not _has_format_line(path):
        return {}  # Such as one with `hidden_units`.
    return {name: value for name, value in values.items() if OPTIONS[name].remembered}


def run_that_wrote(path: str) -> str | None:
    """Returns the model directory whose own config this is, if it is one."""
    folder, name = os.path.split(os.path.expanduser(path))
    if os.path.basename(folder) == EARLIER:
        folder, name = os.path.dirname(folder), NAME
    if name != NAME or not _has_format_line(path):
        return None
    folder = folder or "."
    local = local_path(folder)
    names = os.listdir(local) if local else _tensorflow().io.gfile.listdir(folder)
    return folder if any(each.endswith(".index") for each in names) else None


def _has_format_line(path: str) -> bool:
    """Returns whether a run wrote the file, which then states its format."""
    return bool(re.search(rb"(?m)^format: \d+\s*$", _read(path)))


def _with_the_plateaus_direction(values: dict[str, Any], path: str) -> dict[str, Any]:
    """Migrates a run from before `plateau_direction`, which maximised any unknown metric."""
    metric = values.get("plateau_metric")
    if "plateau_direction" in values or not metric or usual_direction(metric):
        return values
    _logger.warning(
        "%s takes higher for better in %s, unless --plateau-direction says.", path, metric
    )
    return values | {"plateau_direction": "max"}


def _key(key: yaml.Node) -> str:
    name = option_name(key.value) if isinstance(key, yaml.ScalarNode) else ""
    if name in OPTIONS:
        return name
    guess = " or ".join(near_misses(name, OPTIONS))
    advice = f"Did you mean {guess}?" if guess else _ABOUT_KEYS
    raise UsageError(f"unknown key {name!r}. {advice}")


def _value(name: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode) and name == "params":
        return _params(node)
    if isinstance(node, yaml.SequenceNode) and OPTIONS[name].takes_list:
        if not all(isinstance(each, yaml.ScalarNode) for each in node.value):
            raise UsageError(f"{name} takes a list of single values.")
        return OPTIONS[name].from_python([each.value for each in node.value])
    if not isinstance(node, yaml.ScalarNode):
        raise UsageError(f"{name} takes a single value.")
    return OPTIONS[name].default if node.tag == _NULL else OPTIONS[name].from_text(node.value)


def _params(node: yaml.MappingNode) -> Params | None:
    values: dict[str, Any] = {}
    for key, value in node.value:
        name = str(key.value)
        if name in values:
            raise UsageError(f"params sets {name} twice. Keep one.")
        if isinstance(value, yaml.SequenceNode):
            values[name] = [_own_value(name, each) for each in value.value]
        else:
            values[name] = _own_value(name, value)
    return Params(values) or None


def _own_value(name: str, node: yaml.Node) -> Any:
    """Reads a single value under `params`. In quotes, it stays text."""
    if not isinstance(node, yaml.ScalarNode):
        raise UsageError(f"{name} in params takes a single value, or a list of them.")
    if node.tag == _NULL:
        return None
    return node.value if node.style else read_value(node.value)


def _read(path: str) -> bytes:
    local = local_path(path)
    if not local:
        content = _read_with_tensorflow(path)
    else:
        try:
            with open(os.path.expanduser(local), "rb") as file:
                content = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from None
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} is over 1 MiB, too large to be a config file.")
    return content


def _tensorflow() -> Any:
    """Imports TensorFlow, which only a file in a bucket needs."""
    from estimator_kit.compat import noise
    from estimator_kit.installation import install

    with noise.quiet_import():
        install()
    import tensorflow as tf

    return tf


def _read_with_tensorflow(path: str) -> bytes:
    tf = _tensorflow()
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read(_MAX_BYTES + 1)
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.message}") from None
