"""Reads the flags of every command, in the spellings of argparse, absl and job launchers."""

import argparse
import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from estimator_kit.compat import versions
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag

_FLAG = re.compile(r"--?[A-Za-z]")
_ABBREVIATIONS = {
    "accum": "microbatches", "arch": "model", "b1": "beta1", "b2": "beta2", "bs": "batch_size",
    "bsz": "batch_size", "batchsize": "batch_size", "cfg": "config", "chkpt": "checkpoint",
    "ckpt": "checkpoint", "ckpts": "checkpoints", "col": "column", "cols": "columns",
    "ema": "moving_average", "ep": "epochs", "img": "image", "imgsz": "image_size",
    "iter": "steps", "iters": "steps", "len": "length", "lr": "learning_rate",
    "lrate": "learning_rate", "n": "num", "nb": "num", "seq": "sequence",
    "seqlen": "sequence_length", "tb": "tensorboard", "val": "eval", "valid": "eval",
    "vocab": "vocabulary", "wd": "weight_decay",
}  # fmt: skip
# What other trainers call our flags.
_OTHER_NAMES = {
    "train_data": ("data_dir", "data_path", "dataset", "input_file", "train_file", "train_files"),
    "eval_data": ("dev_file", "eval_file", "eval_files", "test_data", "test_file"),
    "max_steps": ("num_steps", "num_train_steps", "train_steps"),
    "model_dir": ("checkpoint_dir", "output_dir", "train_dir"),
    "tpu": ("master", "tpu_name"),
}


class Parser(argparse.ArgumentParser):
    """Takes underscores for dashes, one dash for two, and `--noNAME` for `--NAME=false`."""

    def __init__(self, program: str, usage: str, description: str) -> None:
        super().__init__(program, f"%(prog)s {usage}", description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        """Raises UsageError, where argparse would print the usage and exit."""
        raise UsageError(f"{message[0].upper()}{message[1:]}. See --help.")

    def read(self, arguments: Sequence[str], *, has_script: bool = False) -> argparse.Namespace:
        """Returns the flags' values. A flag that is not known is an error.

        Args:
            has_script: puts a script or `-m`, and all that follows it, in `script`.
        """
        if unknown := self._sorted_out(arguments, has_script)[1]:
            raise UsageError(self._about_unknown(unknown))
        return self.read_known(arguments, has_script=has_script)[0]

    def read_known(
        self, arguments: Sequence[str], *, has_script: bool = False
    ) -> tuple[argparse.Namespace, list[str]]:
        """Returns the known flags' values, and the others' names. Their values may be secrets."""
        known, unknown, script = self._sorted_out(arguments, has_script)
        start = argparse.Namespace(script=script) if script else None
        return self.parse_args(known, start), unknown

    def _sorted_out(
        self, arguments: Sequence[str], has_script: bool
    ) -> tuple[list[str], list[str], list[str]]:
        """Returns the words for argparse, the unknown flags, and the script with its arguments."""
        if list(arguments) == ["--version"]:
            print(versions.own())
            self.exit()
        known: list[str] = []
        unknown: list[str] = []
        pending = list(arguments)
        while pending:
            if has_script and (pending[0] == "-m" or not pending[0].startswith("-")):
                break
            word = pending.pop(0)
            spelling, equals, value = word.partition("=")
            if word == "--":  # gcloud and absl put it before a program's own flags.
                continue
            name = "--help" if word == "-h" else flag(option_name(spelling))
            negated = re.sub("^--no-?", "--", name)
            if not _FLAG.match(word):
                known.append(word)
            elif action := self._option_string_actions.get(name):
                takes_one = action.nargs in (None, "?")  # After `=`, a list would end at one.
                if takes_one and not equals and pending and not _is_flag(pending[0]):
                    equals, value = "=", pending.pop(0)  # argparse takes -1e-3 for a flag.
                known.append(name + equals + value)
            elif self._is_switch(negated) and not equals:
                known.append(f"{negated}=false")
            else:
                unknown.append(spelling)
                self._drop_values(pending, may_have_a_dash=not equals)
        return known, unknown, pending

    def has_flag(self, name: str) -> bool:
        """Returns whether a flag, such as `--seed`, has been added."""
        return name in self._option_string_actions

    def _about_unknown(self, unknown: list[str]) -> str:
        noun = "flags" if len(unknown) > 1 else "flag"
        message = f"Unknown {noun} {', '.join(unknown)}. See --help."
        meant = unknown[0]
        for spelling in unknown:
            if guesses := near_misses(spelling, self._option_string_actions):
                message = f"Unknown flag {spelling}. Did you mean {' or '.join(guesses)}?"
                meant = spelling
                break
        if self.has_flag("--params"):
            message += f" For a setting of your own, give --params={option_name(meant)}=VALUE."
        return message

    def _is_switch(self, name: str) -> bool:
        action: Any = self._option_string_actions.get(name)
        return action is not None and action.nargs == "?"

    def _drop_values(self, pending: list[str], may_have_a_dash: bool) -> None:
        """Takes an unknown flag's values off the list. The first may look like a short flag."""
        if may_have_a_dash and pending and not pending[0].startswith("--"):
            name = flag(option_name(pending[0].partition("=")[0]))
            if not _is_flag(pending[0]) or not self.has_flag(name):
                pending.pop(0)
        while pending and not _FLAG.match(pending[0]):
            pending.pop(0)


def option_name(spelling: str) -> str:
    """Returns the option's name for any spelling of its flag or key."""
    return spelling.lstrip("-").replace("-", "_")


def near_misses(spelling: str, known: Iterable[str]) -> list[str]:
    """Returns the known flags or keys that this one probably misspells or shortens."""
    name = option_name(spelling).lower()
    names = {option_name(each): each for each in known}
    for ours, others in _OTHER_NAMES.items():
        if name in others and ours in names:
            return [names[ours]]
    spelt_out = "_".join(_ABBREVIATIONS.get(word, word) for word in name.split("_"))
    for guess in dict.fromkeys([spelt_out, name]):
        found = [each for each in names if len(guess) > 2 and f"_{guess}" in f"_{each}"]
        found = found or difflib.get_close_matches(guess, names, n=1, cutoff=0.8)
        if not found and guess != name:  # As in `base_lr`.
            found = [each for each in names if "_" in each and each in guess]
        if found:
            return [names[each] for each in found]
    # The same letters in another order.
    return [names[each] for each in names if sorted(each) == sorted(name)]


def _is_flag(word: str) -> bool:
    return word == "--" or bool(_FLAG.match(word))
