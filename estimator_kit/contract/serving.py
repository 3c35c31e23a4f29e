"""What an input_fn tells an export about the inputs that it should take."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Serving(NamedTuple):
    """The way from what an export takes to a model's features. Each value is a batch."""

    specs: Mapping[str, Any]
    features: Callable[[Mapping[str, Any]], Any]
    from_examples: Callable[[Any], Mapping[str, Any]] | None = None
    """Parses serialized Examples into `specs`, if they hold more than those values as they are."""
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    """With several labels, those of each label that has names."""
    recipe: Sequence[Mapping[str, Any]] = ()
    """The steps from the data to the features, as JSON. Each has its name as `step`, what it
    `does` in words, and its settings."""
