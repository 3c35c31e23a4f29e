"""Imports what `--hooks` and `--after-evaluation` name."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import references
from estimator_kit.config.options import Options, as_params
from estimator_kit.contract.calling import call_with_accepted, check_signature
from estimator_kit.job.job import AfterEvaluation


def collect(
    options: Options, hooks: Iterable[Any] = (), after_evaluation: AfterEvaluation | None = None
) -> tuple[tuple[Any, ...], tuple[AfterEvaluation, ...]]:
    """Returns the hooks and the functions, each once: first those given, then those named."""
    hooks = list(hooks)
    if options.hooks and options.trains:
        for reference in options.hooks:
            hooks += [hook for hook in _named_hooks(reference, options) if hook not in hooks]
    functions = [] if after_evaluation is None else [after_evaluation]
    if options.after_evaluation:
        named = references.resolve(options.after_evaluation, "--after-evaluation")
        if named not in functions:
            functions.append(named)
    return tuple(hooks), tuple(functions)


def _named_hooks(reference: str, options: Options) -> list[Any]:
    """Resolves an item of `--hooks`: a hook, a list of them, or a function that returns either."""
    found = references.resolve(reference, "--hooks", must_call=False)
    if callable(found) and not isinstance(found, tf.compat.v1.train.SessionRunHook):
        check_signature(found, "a maker of hooks", 0, ["params"])
        found = call_with_accepted(found, params=as_params(options))
    return list(found) if isinstance(found, list | tuple) else [found]
