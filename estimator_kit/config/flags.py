"""Turns the train command's flags into Options."""

import argparse
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from estimator_kit.config import file, launch, recipes, replaced_parts
from estimator_kit.config.options import FOLDERS, GROUPS, OPTIONS, Options, params
from estimator_kit.config.options.option import Option
from estimator_kit.config.options.run import TRAINING_MODES
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem.locations import local_path

_PLACES = (*FOLDERS, "export_numbered")
"""The options in which a job service wins over a config file."""
_SWITCH: dict[str, Any] = {"nargs": "?", "const": "true"}
_PARAM_PREFIX = "params."
"""Starts the key of a flag that `params` declares."""
_NAME_FUNCTIONS = ("model", "model_fn", "input_fn", "eval_input_fn", "feature_columns", "hooks")
_MARKUP = re.compile(r"`|\[(?=.*\]\()|\]\(.*?\)")


def parse(arguments: Sequence[str], program: str) -> Options:
    """Returns the Options that the train command's arguments give."""
    return Options(**settings(arguments, program))


def settings(
    arguments: Sequence[str], program: str, say: Callable[[str], object] = lambda _: None
) -> dict[str, Any]:
    """Returns the options that the flags, a config file and a job service have set."""
    return _settings(_train_flags(arguments, program), say, writes=True)


def start_is_from_own_config(arguments: Sequence[str], program: str, model_dir: str) -> bool:
    """Returns whether `--config` is that of this run, and no flag names weights to start from."""
    flags = _train_flags(arguments, program)
    if not flags.get("config") or "init_checkpoint" in flags or "pretrained" in flags:
        return False
    home = file.run_that_wrote(flags["config"])
    return home is not None and _canonical(home) == _canonical(model_dir)


def _train_flags(arguments: Sequence[str], program: str) -> dict[str, Any]:
    """Reads the train command's arguments, and the hyperparameters of a job service."""
    description = "Trains, evaluates and exports a model, on a CPU, a GPU or a TPU."
    parser = Parser(program, "[FLAG ...]", description)
    add_to(parser, are_listed=True)
    arguments, hyperparameters = launch.without_hyperparameters(arguments)
    return read(parser, arguments, hyperparameters)


def read(
    parser: Parser,
    arguments: Sequence[str],
    weaker: Mapping[str, Any] | None = None,
    has_script: bool = False,
) -> dict[str, Any]:
    """Returns the flags, laid over the `weaker` ones.

    A name that `params` declares is a flag too.
    """
    found, unknown = parser.read_known(arguments, has_script=has_script)
    flags = dict(weaker or {})
    if unknown:
        declared = _merged(flags | vars(found), lambda _: None, writes=False).get("params")
        for name, value in (declared or {}).items():
            if not parser.has_flag(flag(name)):
                switch = _SWITCH if isinstance(value, bool) else {}
                parser.add_argument(
                    flag(name), dest=_PARAM_PREFIX + name, default=argparse.SUPPRESS, **switch
                )
        found = parser.read(arguments, has_script=has_script)
    return flags | vars(found)


def add_to(parser: Parser, are_listed: bool) -> None:
    """Adds the train command's flags. Those that are not given stay out of the result."""

    def add(to: Any, name: str, metavar: str, help: str, **more: Any) -> None:
        help = _MARKUP.sub("", help) if are_listed else argparse.SUPPRESS
        to.add_argument(flag(name), metavar=metavar, help=help, default=argparse.SUPPRESS, **more)

    about_config = "A YAML file of the same settings. Flags win over it."
    add(parser, "config", "FILE", about_config, action=_OneConfig)
    add(parser, "job_dir", "DIR", "A job launcher's name for --model-dir.")
    for group, options in GROUPS.items():
        section = parser.add_argument_group(group.__doc__)
        for name, option in options.items():
            if name in ("tf1", "numpy2", "python2") and not are_listed:
                continue  # `check` has its own, which must not take a script for a value.
            text = describe_default(option)
            default = f" Default: {text}." if text else ""
            more = _SWITCH if option.kind is bool else {}
            if option.kind is params.Params:
                more = {"action": _AddParams}
            add(section, name, option.metavar, describe_meaning(option) + default, **more)


class _OneConfig(argparse.Action):
    """Refuses a second `--config`, where argparse would drop all the settings of the first."""

    def __call__(self, _parser: Any, found: Any, path: Any, _flag: Any = None) -> None:
        if getattr(found, "config", path) != path:
            raise UsageError("--config is given twice. Put all the settings in one file.")
        found.config = path


class _AddParams(argparse.Action):
    """Joins the settings of several `--params`, where argparse would keep only the last."""

    def __call__(self, _parser: Any, found: Any, text: Any, _flag: Any = None) -> None:
        earlier = getattr(found, "params", {})
        found.params = params.Params({**earlier, **(OPTIONS["params"].from_text(text) or {})})


def describe_meaning(option: Option) -> str:
    """Describes an option in Markdown."""
    choices = f" One of `{'`, `'.join(option.choices)}`." if option.choices else ""
    instead = f", in place of `{flag(option.instead_of)}`" if option.instead_of else ""
    first, stop, rest = option.help.partition(". ")
    return f"{first}{instead}{stop}{rest}.{choices}"


def describe_default(option: Option) -> str:
    """Describes an option's default in Markdown, or returns "" if there is nothing to say."""
    if option.default is None:
        return option.unset
    return f"`{option.default}`" if option.kind is str else f"{option.default}".lower()


def to_options(flags: Mapping[str, Any], say: Callable[[str], object] = lambda _: None) -> Options:
    """Returns the Options for a command that writes nothing to the model directory."""
    return Options(**_settings(flags, say, writes=False))


def _settings(
    flags: Mapping[str, Any], say: Callable[[str], object], writes: bool
) -> dict[str, Any]:
    if any(OPTIONS[name].gives_way for name in flags.keys() & OPTIONS.keys()):
        others = {k: x for k, x in flags.items() if k not in OPTIONS or not OPTIONS[k].gives_way}
        taken = _merged(others, lambda _: None, writes=False).get("params") or ()
        flags = {_PARAM_PREFIX + k if k in taken else k: x for k, x in flags.items()}
    values = _merged(flags, say, writes)
    if declared := values.get("params"):
        own = {
            key.removeprefix(_PARAM_PREFIX): x
            for key, x in flags.items()
            if key.startswith(_PARAM_PREFIX)
        }
        changed = {name: params.read_like(declared[name], name, x) for name, x in own.items()}
        values["params"] = params.Params({**declared, **changed})
        if not any(":" in str(values.get(name)) for name in _NAME_FUNCTIONS):
            raise UsageError(
                f"No function of yours would get the params {', '.join(declared)}. Name one in "
                f"any of {', '.join(map(flag, _NAME_FUNCTIONS))}, or leave them out."
            )
    return _overridden(recipes.defaults_for(values), values)


def _merged(flags: Mapping[str, Any], say: Callable[[str], object], writes: bool) -> dict[str, Any]:
    """Merges the settings. Flags win, then --config and a job service, then the stored run."""
    typed = {name: text for name, text in flags.items() if name in OPTIONS}
    path, job_dir = flags.get("config"), flags.get("job_dir")
    typed = launch.undo_sagemaker_quirks(typed)
    if job_dir:
        typed = {"model_dir": job_dir} | typed
    given = {
        name: OPTIONS[name].from_text(x) if isinstance(x, str) else OPTIONS[name].from_python(x)
        for name, x in typed.items()
    }
    values = _over_a_file(file.load(path) if path else {}, given, say)
    # A run's config.yaml has a null for all that it left unset, and the folders of its machine.
    asked = {name: x for name, x in values.items() if x is not None and name not in _PLACES}
    offered = launch.options_of_the_service(asked | given, say)
    values = _overridden(values, offered)
    model_dir = values.get("model_dir") or Options.model_dir
    if writes and path and "model_dir" not in given | offered:
        _check_not_copied(path, model_dir)
    if not path and given.get("mode", "train") not in TRAINING_MODES:
        values = _over_a_file(file.load_from_run(model_dir), values, say)
    return values


def _check_not_copied(path: str, named: str) -> None:
    """Refuses the config of a run that was copied or moved, which still names the original."""
    home = file.run_that_wrote(path)
    if home and _canonical(home) != _canonical(named):
        raise UsageError(
            f"{path} belongs to the run in {home}, but names {named} as its model_dir. Say which "
            f"is meant: --model-dir={shlex.quote(home)} or --model-dir={shlex.quote(named)}."
        )


def _canonical(folder: str) -> str:
    local = local_path(folder)
    return os.path.realpath(local) if local else folder.rstrip("/")


def _over_a_file(
    stored: Mapping[str, Any], given: Mapping[str, Any], say: Callable[[str], object]
) -> dict[str, Any]:
    """Returns a file's options, overridden by the given ones, less what those make void."""
    values = _overridden(stored, given)
    return replaced_parts.without_leftovers(values, stored, given, say)


def _overridden(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the weaker options, overridden by the stronger ones.

    An option also overrides the other way to say it, as `num_epochs` does `max_steps`. The user's
    own settings are merged name by name.
    """
    pairs = [(name, option.instead_of) for name, option in OPTIONS.items() if option.instead_of]
    beaten = {name for pair in pairs if stronger.keys() & pair for name in pair}
    merged = {name: x for name, x in weaker.items() if name not in beaten} | dict(stronger)
    if weaker.get("params") and stronger.get("params"):
        merged["params"] = params.Params({**weaker["params"], **stronger["params"]})
    return merged
