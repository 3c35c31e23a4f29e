"""Finds the hooks, and the function to call after an evaluation, that options name."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import references
from estimator_kit.config.options import Options, as_params
from estimator_kit.contract.calling import call_with_accepted, check_signature


def collect(
    options: Options, hooks: Iterable[Any] = (), after_evaluation: Any = None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Returns the hooks and the functions, each once: first those given, then those named."""
    hooks, functions = list(hooks), [] if after_evaluation is None else [after_evaluation]
    for reference in options.hooks if options.hooks and options.trains else ():
        found = references.resolve(reference, "--hooks", must_call=False)
        if callable(found) and not isinstance(found, tf.compat.v1.train.SessionRunHook):
            check_signature(found, "a maker of hooks", 0, ["params"])
            found = call_with_accepted(found, params=as_params(options))
        hooks += [
            x for x in (found if isinstance(found, list | tuple) else [found]) if x not in hooks
        ]
    if options.after_evaluation:
        found = references.resolve(options.after_evaluation, "--after-evaluation")
        functions += [] if found in functions else [found]
    return tuple(hooks), tuple(functions)
