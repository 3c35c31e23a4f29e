"""Gives a network the config of its pretrained model, and a new run the weights."""

import contextlib
import contextvars
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import savers
from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import AVERAGE
from estimator_kit.contract.wording import listing
from estimator_kit.pretrained.architecture import Config
from estimator_kit.pretrained.model import Pretrained

_current: contextvars.ContextVar[Pretrained | None] = contextvars.ContextVar("model", default=None)


@contextlib.contextmanager
def using(model: Pretrained | None) -> Iterator[None]:
    """Reaches the built-in network also where a user's own network calls it."""
    token = _current.set(model)
    try:
        yield
    finally:
        _current.reset(token)


def config_for(network: str) -> Config | None:
    """Returns the pretrained model's config, or None if the network starts from random weights."""
    if (model := _current.get()) and model.network != network:
        raise model.wrong_network_error(network)
    return model.config if model else None


def loader(model: Pretrained, names: list[str]) -> Callable[[Any], None]:
    """Returns what feeds the variables of these names to a session, so that no graph holds them."""
    variables = savers.by_saved_name(tf.compat.v1.global_variables())
    first = {name: saved.parts[0][0].initializer for name, saved in variables.items()}

    def load(session: Any) -> None:
        sources = _sources(model, {name: variables[name].shape for name in names})
        for name, source in sources.items():
            if variables[name].parts[0][0].initializer is not first[name]:
                continue  # A warm start has replaced it, and should win.
            value = model.value(source, name)
            # An average of the random weights would spoil the first evaluations.
            for target in filter(variables.__contains__, [name, name + AVERAGE]):
                for variable, part in variables[target].parts:
                    variable.load(value[part] if part else value, session)
        new = listing([name for name in names if name not in sources], 6)
        say(f"Loaded {len(sources)} weights from {model.name}" + (new and f". New: {new}"))
        has_classifier = sources.keys() & model.architecture.classifier.keys()
        if has_classifier and model.classes and model.class_rows is None:
            say(f"Its classifier is among them, and counts the classes {listing(model.classes)}")

    return load


def _sources(model: Pretrained, shapes: Mapping[str, Any]) -> dict[str, str]:
    """Returns the file's name for each variable that it has, and refuses a body with gaps."""
    found, excluded = {}, set()
    for pattern in model.excluded:
        try:
            matched = list(filter(re.compile(pattern).search, shapes))
        except re.error as error:
            raise UsageError(
                f"--init-exclude: {pattern!r} is no regular expression: {error}."
            ) from None
        if not matched:
            raise UsageError(f"--init-exclude: {pattern!r} matches none of {listing(shapes)}.")
        excluded.update(matched)
    if not any(re.search(model.architecture.body, name) for name in shapes):
        raise UsageError(
            f"{model.name} is for the network {model.network}, and this one has none of its "
            f"variables. Use {model.network}, or call it from your own outside any variable scope."
        )
    wanted_shapes = {name: shape for name, shape in shapes.items() if name not in excluded}
    offered = model.stored_names() if wanted_shapes else {}
    for name, wanted in wanted_shapes.items():
        stored = model.shape(offered[name], name) if name in offered else None
        if stored == wanted:
            found[name] = offered[name]
        elif re.search(model.architecture.body, name):
            problem = f"no {name}" if stored is None else f"{name} as {stored}, not {wanted}"
            raise UsageError(
                f"Cannot use --pretrained={model.name}: its weights do not fit its config, as "
                f"they have {problem}. Fetch it again, or choose another model."
            )
    return found
