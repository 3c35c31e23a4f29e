"""Picks the releases of standalone Keras and its companions for a project.

It imports no TensorFlow.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.old_keras import published
from estimator_kit.compat.legacy.originals.wheels import Bundle
from estimator_kit.compat.legacy.releases import pins
from estimator_kit.contract.errors import UsageError

VARIABLE = "ESTIMATOR_KIT_KERAS"
TF_KERAS = "tf.keras"
"""Stands for Keras 2.4 and later, which are `tf.keras` under another name."""

_DEFAULTS = {"keras": "2.2.4", "keras_applications": "1.0.8", "keras_preprocessing": "1.1.2"}
_LAST = "2.3.1"
_LATER = tuple(f"2.{minor}" for minor in range(4, 16))
# The companions that a release of Keras admits, where those are not `_USUAL_COMPANIONS`.
_COMPANIONS = {
    "2.2.0": {"keras_applications": ("1.0.2", "1.0.2"), "keras_preprocessing": ("1.0.1", "1.0.1")},
    "2.2.1": {"keras_applications": ("1.0.4", "1.0.4"), "keras_preprocessing": ("1.0.2", "1.0.2")},
    "2.2.2": {"keras_applications": ("1.0.4", "1.0.4"), "keras_preprocessing": ("1.0.2", "1.0.2")},
    "2.2.5": {"keras_applications": ("1.0.8", "1.0.8"), "keras_preprocessing": ("1.1.0", "1.1.2")},
}
_USUAL_COMPANIONS = {
    "keras_applications": ("1.0.5", "1.0.8"),
    "keras_preprocessing": ("1.0.3", "1.1.2"),
}


class Choice(NamedTuple):
    """The release of each of the three packages."""

    releases: dict[str, str]
    source: str = ""
    """Where the release of Keras was named, or "" if it is the default."""

    @property
    def is_standalone(self) -> bool:
        """Whether Keras is one of the releases before 2.4."""
        return self.releases["keras"] != TF_KERAS

    @property
    def needs_tensorflow_1(self) -> bool:
        """Whether a release of Keras was named that could not run on TensorFlow 2."""
        return bool(self.source) and self.is_standalone and self.releases["keras"] < "2.3"

    def bundles(self) -> list[Bundle]:
        """Returns what must be unpacked for it."""
        return [published.bundle(*each) for each in self.releases.items() if each[1] != TF_KERAS]

    def command(self) -> str:
        """Returns the command that unpacks its bundles."""
        usual = usual_bundles()
        others = [x.title.replace(" ", "==") for x in self.bundles() if x not in usual]
        return f"{wheels.COMMAND} --also {' '.join(others)}" if others else wheels.COMMAND

    def as_variable(self) -> str:
        """Returns the value of ESTIMATOR_KIT_KERAS that makes the same choice."""
        return ",".join(f"{package}=={release}" for package, release in self.releases.items())


def usual_bundles() -> list[Bundle]:
    """Returns what `install-contrib` unpacks for every project."""
    return [*Choice(_DEFAULTS).bundles(), published.bundle("keras", _LAST), published.WRAPPERS]


def for_project(paths: Iterable[str | os.PathLike[str]]) -> Choice:
    """Returns what ESTIMATOR_KIT_KERAS names, else what is pinned for the first path with a pin.

    Raises:
        UsageError: the variable or the pin names a release that cannot be had.
    """
    words = os.environ.get(VARIABLE, "").replace(",", " ").split()
    named = dict(parse(word, VARIABLE) for word in words)
    places = list(paths)

    def pin_of(package: str) -> pins.Pin | None:
        return next(filter(None, (pins.find(package, path) for path in places)), None)

    keras, source = _DEFAULTS["keras"], ""
    if "keras" in named:
        keras, source = named["keras"], VARIABLE
    elif pin := pin_of("keras"):
        keras, source = _keras_for(pin), str(pin)
    releases = {"keras": keras}
    for package, (oldest, newest) in _COMPANIONS.get(keras, _USUAL_COMPANIONS).items():
        admitted = [x for x in published.RELEASES[package] if oldest <= x <= newest]
        pin = None if package in named else pin_of(package)
        allowed = [each for each in admitted if pin and pin.allows(each)]
        releases[package] = named.get(package) or (allowed or admitted)[-1]
    return Choice(releases, source)


def of_one(package: str, release: str) -> Choice:
    """Returns a choice of one release, which for Keras includes its newest companions."""
    companions = _COMPANIONS.get(release, _USUAL_COMPANIONS) if package == "keras" else {}
    return Choice({package: release, **{x: newest for x, (_, newest) in companions.items()}})


def parse(requirement: str, name: str) -> tuple[str, str]:
    """Returns the package and release in `keras==2.2.4` or `2.2`. An error calls it `name`."""
    package, _, release = requirement.lower().replace("-", "_").rpartition("==")
    package = package or "keras"
    if package == "keras" and (release == TF_KERAS or ".".join(release.split(".")[:2]) in _LATER):
        return package, TF_KERAS
    if package not in published.RELEASES:
        raise UsageError(
            f"{name} takes releases of {', '.join(published.RELEASES)}, such as keras==2.2.4. "
            f"It got {requirement!r}."
        )
    known = list(published.RELEASES[package])
    matching = [each for each in known if release in (each, each.rpartition(".")[0])]
    if not matching:
        listed = ", ".join([*known, TF_KERAS] if package == "keras" else known)
        raise UsageError(f"{name} names {requirement!r}. For {package}, it takes: {listed}.")
    return package, matching[-1]


def _keras_for(pin: pins.Pin) -> str:
    """Returns the release that a project with this pin most likely ran on."""
    allowed = [each for each in published.RELEASES["keras"] if pin.allows(each)]
    is_open_ended = pin.allows("2.99")  # As is `>=2.0.8`, which then says little.
    if is_open_ended and _DEFAULTS["keras"] in allowed:
        return _DEFAULTS["keras"]
    if allowed:
        return allowed[-1]
    if any(pin.allows(each) for each in (*_LATER, *(f"3.{minor}" for minor in range(30)))):
        return TF_KERAS
    raise UsageError(
        f"The project asks for {pin}, but the releases that can be loaded are 2.0.0 to {_LAST}. "
        f"To run it on one of those, name it, as in: {VARIABLE}={_DEFAULTS['keras']}"
    )
