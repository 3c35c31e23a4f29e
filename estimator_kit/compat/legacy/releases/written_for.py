"""Holds the release of TensorFlow that this process's code was written for, if one was named.

A release is passed around as text, such as "2.8" or "2.8.4", and None stands for unnamed code for
2.x. Patches ask `named` or `is_before`.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

TF1 = "1.15"
"""The release that `--tf1` names."""

LAST_PATCHES = {
    "1.15": 5, "2.0": 4, "2.1": 4, "2.2": 3, "2.3": 4, "2.4": 4, "2.5": 3, "2.6": 5, "2.7": 4,
    "2.8": 4, "2.9": 3, "2.10": 1, "2.11": 1, "2.12": 1, "2.13": 1, "2.14": 1, "2.15": 1,
}  # fmt: skip
"""Each release that can be named, oldest first, and the number of its last patch."""

HELP = "The release of TensorFlow that the code was written for: 1.15, or 2.0 to 2.15."

_VERSION = r"(?a)v?(?P<major>\d+)\.(?P<minor>\d+)(\.(?P<patch>\d+|x|\*))?([-.+]?[a-z][-.+\w]*)?"

_chosen: str | None = None


def named() -> tuple[int, int] | None:
    """Returns the release that was named, such as (2, 8), or None. `--tf1` names (1, 15)."""
    return None if _chosen is None else numbers(_chosen)


def is_before(major: int, minor: int) -> bool:
    """Returns whether the named release, or else 2.15, is older than this one."""
    return numbers(_chosen or "2.15") < (major, minor)


def is_tf1() -> bool:
    """Returns whether the code was written for TensorFlow 1.x."""
    return _chosen == TF1


def version() -> str | None:
    """Returns the named release's `tf.__version__`. It is the last patch, unless one was named."""
    if _chosen in LAST_PATCHES:
        return f"{_chosen}.{LAST_PATCHES[_chosen]}"
    return _chosen


def as_variable() -> str:
    """Returns the value of ESTIMATOR_KIT that makes the same choice."""
    if is_tf1():
        return "tf1"
    return _chosen or "tf2"


def choose(release: str | None) -> None:
    """Records the release for the rest of this process. None changes nothing.

    Raises:
        UsageError: another release has been chosen, whose patches cannot be undone.
    """
    global _chosen
    if release is None:
        return
    if _chosen is None:
        _chosen = release
    elif numbers(_chosen) != numbers(release):
        raise _usage_error(
            f"This process is set up for TensorFlow {_chosen}, and cannot change to {release}. "
            "Name the same release in the flags, ESTIMATOR_KIT and install(). In a notebook, "
            "restart the kernel."
        )


def numbers(release: str) -> tuple[int, int]:
    """Returns the first two numbers of a release, by which releases are compared."""
    major, minor = release.split(".")[:2]
    return int(major), int(minor)


def from_flags(tf1: bool, written_for: object, name: str = "--written-for") -> str | None:
    """Returns the release that the two flags name, or None. `name` is the second's, for errors."""
    if written_for is None:
        return TF1 if tf1 else None
    release = parse(written_for, name)
    if tf1 and release != TF1:
        switch = "--tf1" if name.startswith("-") else "tf1=True"
        raise _usage_error(
            f"{switch} means TensorFlow {TF1}, but {name} says {release}. Give only one of them."
        )
    return release


def from_variable(value: str) -> str | None:
    """Returns the release that a value of ESTIMATOR_KIT names, or None for `tf2`."""
    word = value.strip().lower()
    if word in ("tf1", "tf2"):
        return TF1 if word == "tf1" else None
    if "." not in word:
        raise _usage_error(
            f"ESTIMATOR_KIT is {value!r}. Set it to tf1 or tf2, or to a release such as 2.8, or "
            "unset it."
        )
    return parse(word, "ESTIMATOR_KIT")


def from_version(tensorflow: str) -> str | None:
    """Returns the release that serves code from this `tf.__version__`, or None if it is too new."""
    if tensorflow.startswith("1."):
        return TF1
    try:
        return parse(tensorflow, "The version")
    except ValueError:
        return None


def parse(given: object, name: str) -> str:
    """Returns a release in its plain spelling. Raises UsageError, which calls the value `name`."""
    import re

    if isinstance(given, float) and str(given) == "2.1":
        raise _usage_error(
            f"{name} is a number that may mean 2.1 or 2.10. Give it as text: '2.1' or '2.10'."
        )
    match = re.fullmatch(_VERSION, str(given).strip().lower())
    if not match:
        raise _usage_error(
            f"{name} takes a release of TensorFlow, such as 2.8: 1.15, or 2.0 to 2.15. "
            f"It got {given!r}."
        )
    major, minor = int(match["major"]), int(match["minor"])
    release = f"{major}.{minor}"
    if (major, minor) < numbers(TF1):
        raise _usage_error(
            f"{name} says {release}, but {TF1} is the oldest release that is restored. Name {TF1}, "
            "which ran most code for earlier releases."
        )
    if release not in LAST_PATCHES:
        raise _usage_error(
            f"{name} says {release}, but no such release of TensorFlow had Estimator. Name 1.15, "
            "or one from 2.0 to 2.15."
        )
    if release != TF1 and (match["patch"] or "").isdecimal():
        return f"{release}.{int(match['patch'])}"
    return release


def _usage_error(message: str) -> ValueError:
    from estimator_kit.contract.errors import UsageError

    return UsageError(message)
