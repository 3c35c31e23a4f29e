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
    """Makes `model` the one that `config_for` sees within the block.

    A context reaches the built-in network even where a user's own network calls it.
    """
    token = _current.set(model)
    try:
        yield
    finally:
        _current.reset(token)


def config_for(network: str) -> Config | None:
    """Returns the pretrained model's config, or None if the network starts from random weights."""
    model = _current.get()
    if model is None:
        return None
    if model.network != network:
        raise model.wrong_network_error(network)
    return model.config


def loader(model: Pretrained, names: list[str]) -> Callable[[Any], None]:
    """Returns a function that loads the weights of these variables into a session.

    The values are fed, so that they do not become constants of the graph.
    """
    variables = savers.by_saved_name(tf.compat.v1.global_variables())

    def initializer_of(name: str) -> tf.Operation:
        first_partition, _ = variables[name].parts[0]
        return first_partition.initializer

    original_initializers = {name: initializer_of(name) for name in variables}

    def load(session: Any) -> None:
        sources = _sources(model, {name: variables[name].shape for name in names})
        for name, source in sources.items():
            if initializer_of(name) is not original_initializers[name]:
                continue  # A warm start has replaced it, and should win.
            value = model.value(source, name)
            # An average of the random weights would spoil the first evaluations.
            targets = [name, name + AVERAGE] if name + AVERAGE in variables else [name]
            for target in targets:
                for variable, part in variables[target].parts:
                    variable.load(value[part] if part else value, session)
        _report(model, names, sources)

    return load


def _report(model: Pretrained, names: list[str], sources: Mapping[str, str]) -> None:
    """Says how many weights were loaded, and which variables keep their random values."""
    message = f"Loaded {len(sources)} weights from {model.name}"
    if new := [name for name in names if name not in sources]:
        message += f". New: {listing(new, 6)}"
    say(message)
    has_classifier = any(name in sources for name in model.architecture.classifier)
    if has_classifier and model.classes and model.class_rows is None:
        say(f"Its classifier is among them, and counts the classes {listing(model.classes)}")


def _excluded(model: Pretrained, shapes: Mapping[str, list[int] | None]) -> set[str]:
    """Returns the variables that `--init-exclude` matches. Each pattern must match one."""
    excluded = set()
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
    return excluded


def _sources(model: Pretrained, shapes: Mapping[str, list[int] | None]) -> dict[str, str]:
    """Returns the stored name of each variable that the model has a weight for.

    A variable of the network's body must have one, in its own shape, unless it is excluded.
    """
    excluded = _excluded(model, shapes)
    if not any(re.search(model.architecture.body, name) for name in shapes):
        raise UsageError(
            f"{model.name} is for the network {model.network}, and this one has none of its "
            f"variables. Use {model.network}, or call it from your own outside any variable scope."
        )
    wanted_shapes = {name: shape for name, shape in shapes.items() if name not in excluded}
    stored_names = model.stored_names() if wanted_shapes else {}
    found = {}
    for name, wanted in wanted_shapes.items():
        stored = model.shape(stored_names[name], name) if name in stored_names else None
        if stored == wanted:
            found[name] = stored_names[name]
        elif re.search(model.architecture.body, name):
            problem = f"no {name}" if stored is None else f"{name} as {stored}, not {wanted}"
            raise UsageError(
                f"Cannot use --pretrained={model.name}: its weights do not fit its config, as "
                f"they have {problem}. Fetch it again, or choose another model."
            )
    return found
