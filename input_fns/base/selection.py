"""Chooses the label, the weight and the features among a data set's named values."""

import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, LOSS_KEYS, WEIGHT_KEY
from estimator_kit.contract.wording import listing
from input_fns.base.data_source import LABELS
from input_fns.base.settings import Settings

USUAL_LABELS = (
    "label", "labels", "image/class/label", "label_ids", "target", "targets", "y",
    "image/segmentation/class/encoded",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Selection:
    """A data set's own names for its label, its weight and its features."""

    label: str | None
    weight: str | None
    features: list[str]

    def by_key(self, source: str, lone_is_inputs: bool = False) -> dict[str, str]:
        """Returns the data set's name for each of the pipeline's columns."""
        keys = {name: name for name in self.features}
        if reserved := [name for name in keys if name in (*LOSS_KEYS, LABELS)]:
            raise UsageError(
                f"The feature name {reserved[0]!r} in {source} is reserved. Rename it, ignore it, "
                "or make it the --weight-column."
            )
        if lone_is_inputs and len(keys) == 1:
            keys = {INPUTS_KEY: self.features[0]}
        roles = {LABELS: self.label, WEIGHT_KEY: self.weight}
        return keys | {key: name for key, name in roles.items() if name is not None}


def folded(name: str) -> str:
    """Returns the form in which names are compared: without case, and with any spacing as one."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def find(wanted: str, names: Iterable[str]) -> str | None:
    """Returns the name that matches `wanted` exactly, or else when `folded`, or else None."""
    names = list(names)
    loose = (name for name in names if folded(name) == folded(wanted))
    return wanted if wanted in names else next(loose, None)


def require(wanted: str, names: Sequence[str], flag: str, source: str) -> str:
    """Does what `find` does, but raises UsageError with a suggestion if nothing matches."""
    if (found := find(wanted, names)) is not None:
        return found
    guess = difflib.get_close_matches(wanted, names, n=1)
    advice = f"Did you mean {guess[0]!r}?" if guess else f"It has {listing(names)}."
    raise UsageError(f"{source} has no {wanted!r}, which {flag} names. {advice}")


def select(
    names: Sequence[str],
    settings: Settings,
    source: str,
    usual_labels: Sequence[str] = USUAL_LABELS,
) -> Selection:
    """Gives each name the role that the settings state. The default label has a usual name."""

    def required(wanted: Iterable[str | None] | None, flag: str) -> list[str]:
        return [require(name, names, flag, source) for name in wanted or () if name]

    ignored = required(settings.ignore_features, "--ignore-features")
    named = required(settings.features, "--features")
    labels = required([settings.label_column], "--label-column")
    weights = required([settings.weight_column], "--weight-column")
    if not labels:
        usual = (find(name, names) for name in usual_labels)
        labels = [name for name in usual if name and name not in (*ignored, *weights)][:1]
    if labels and labels == weights:
        raise UsageError("--label-column and --weight-column name the same column.")
    features = [name for name in named or names if name not in (*ignored, *labels, *weights)]
    if not features:
        raise UsageError(f"{source} has no feature left to learn from. It has {listing(names)}.")
    return Selection(next(iter(labels), None), next(iter(weights), None), features)


def without_absent_roles(settings: Settings, names: Sequence[str]) -> Settings:
    """Returns the settings without the labels, weights and ignored values that `names` lacks.

    Data that is read like the training data need not have them.
    """

    def if_present(name: str | None) -> str | None:
        return find(name, names) if name else name

    return dataclasses.replace(
        settings,
        label_column=if_present(settings.label_column),
        weight_column=if_present(settings.weight_column),
        ignore_features=list(filter(if_present, settings.ignore_features or ())),
    )
