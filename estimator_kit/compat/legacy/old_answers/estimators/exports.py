"""Restores what is exported, and how an export becomes an Estimator again."""

import functools
import logging
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator import estimator as estimator_lib
from tensorflow_estimator.python.estimator.canned import saved_model_estimator

from estimator_kit.compat.patches import Patch, Scope

_logger = logging.getLogger(__name__)

_SERVABLE = Patch(
    "python.saved_model.model_utils.export_utils:_ensure_servable",
    Scope.TF1,
    "A signature may need a placeholder that is not among its inputs. That is now a warning",
)
_CLASSES = Patch(
    "estimator.head.multi_label_head:MultiLabelHead.predictions",
    Scope.TF1,
    "It predicts no `classes` unless it is asked for them",
)
_FROM_AN_EXPORT = "It is warm-started from the export, and has the saver that its RunConfig says"
_START, _LATEST = (
    Patch(
        f"estimator.canned.saved_model_estimator:SavedModelEstimator.{name}",
        Scope.TF1,
        _FROM_AN_EXPORT,
    )
    for name in ("__init__", "latest_checkpoint")
)


def restore() -> None:
    """Applies this module's patches."""
    _SERVABLE.wrap(_only_warn)
    _CLASSES.wrap(_without_classes)
    _START.wrap(_warm_start_from_the_export)
    _LATEST.set(estimator_lib.Estimator.latest_checkpoint)


def _only_warn(check: Any, *args: Any, **kwargs: Any) -> None:
    try:
        check(*args, **kwargs)
    except ValueError as error:
        _logger.warning("A signature of this export cannot be served from its inputs. %s", error)


def _without_classes(predict: Any, head: Any, logits: Any, keys: Any = None) -> Any:
    return predict(head, logits, keys or ["logits", "probabilities"])


def _warm_start_from_the_export(initialize: Any, estimator: Any, *args: Any, **kwargs: Any) -> None:
    initialize(estimator, *args, **kwargs)
    checkpoint = saved_model_estimator._get_saved_model_ckpt(estimator.saved_model_dir)
    names = [name for name, _ in tf.train.list_variables(checkpoint)]
    estimator._warm_start_settings = estimator_lib.WarmStartSettings(checkpoint, names)
    estimator._model_fn = functools.partial(_with_the_default_saver, estimator._model_fn)


def _with_the_default_saver(build: Any, features: Any, labels: Any, mode: str) -> Any:
    spec = build(features, labels, mode)
    scaffold = tf.compat.v1.train.Scaffold(
        local_init_op=spec.scaffold.local_init_op,
        local_init_feed_dict=spec.scaffold.local_init_feed_dict,
    )
    return spec._replace(scaffold=scaffold)
