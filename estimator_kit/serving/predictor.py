"""Loads a model once, and predicts from arrays."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimator_kit.contract.calling import ModelFn
from estimator_kit.contract.encoder import Arrays
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from estimator_kit.serving import feeding
from estimator_kit.serving.inputs.routing import Router
from estimator_kit.serving.loading import ExportLoader, Loader, ModelFnLoader
from estimator_kit.serving.signatures import InputRefused, Signature, blank


class Predictor:
    """Loads a trained model once, and returns its predictions as a dict of arrays.

    Call it with an array, a dict of arrays or a table, one row per example, or with a list of row
    dicts or of Examples. A model that was trained on a `--text-column` also takes a list of texts
    or of pairs, and one that was trained on image files takes their paths or bytes. Any number of
    threads may call it at once.

    Args:
        path: an export, a folder of numbered exports, or a model directory. With `model_fn`, a
            checkpoint or a model directory.
        model_fn: predicts in place of an export. Its `prediction_hooks` are not run.
        features: for `model_fn`, a TensorSpec of a batch or a dict of them, or a
            `serving_input_receiver_fn`. The default is the shapes and dtypes of the first call.
        params: for `model_fn`.
        signature: of an export. The default is "serving_default".
        batch_size: the most examples that run at a time.
        state: maps inputs to the outputs that feed them in the next call. They start as zeros,
            unless a call gives them. Row N of each call continues row N of the call before.

    Raises:
        UsageError: there is no trained model, or a call does not fit it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model_fn: ModelFn | None = None,
        *,
        features: Any = None,
        params: Any = None,
        signature: str | None = None,
        batch_size: int = 256,
        state: Mapping[str, str] | None = None,
    ) -> None:
        if not hasattr(batch_size, "__index__") or batch_size < 1:
            raise UsageError(f"batch_size must be 1 or more, not {batch_size!r}.")
        if model_fn is None and (features is not None or params is not None):
            raise UsageError("`features` and `params` are for a model_fn. Give one, or neither.")
        if model_fn is not None and signature:
            raise UsageError("`signature` is for an export. Leave it out, or the model_fn.")
        place = os.path.expanduser(os.fsdecode(path))
        self._loader: Loader = (
            ExportLoader(place, signature)
            if model_fn is None
            else ModelFnLoader(place, model_fn, features, params)
        )
        self._batch_size, self._carried = batch_size, dict(state or {})
        self._is_export = model_fn is None
        self._router = self._new_router()
        self._state: Arrays = {}
        self._state_lock = threading.Lock()

    @property
    def path(self) -> str:
        """The export or the checkpoint that is loaded."""
        return self._loader.path

    @property
    def state(self) -> Arrays:
        """A copy of what the next call's carried inputs will be. Empty before the first."""
        with self._state_lock:
            return {name: value.copy() for name, value in self._state.items()}

    def __call__(self, inputs: Any) -> Arrays:
        """Returns the predictions for a batch of any size."""
        router = self._router
        call = router.prepared(inputs)
        feeder = feeding.Feeder(call.signature, call.encoder, self._batch_size)
        if self._carried:
            return self._predict_with_state(feeder, call.encoded)
        try:
            return call.encoder.identities(call.encoded) | feeder.answer(call.encoded)
        except InputRefused:
            router.images.refuse_damaged(call.images)  # It names the file, as TensorFlow does not.
            raise

    def reload(self) -> bool:
        """Loads the newest model at `path`, and returns whether that is another one.

        Calls that are under way finish on the old one, which also stays if loading fails.
        """
        if has_changed := self._loader.reload():
            self._router = self._new_router()
        return has_changed

    def reset(self, rows: Any = None) -> None:
        """Forgets the carried state, or sets it to zeros for these row numbers or this mask."""
        with self._state_lock:
            if rows is None:
                self._state = {}
            elif np.size(rows):
                for value in self._state.values():
                    value[np.asarray(rows)] = blank(value.dtype, ())

    def _new_router(self) -> Router:
        return Router(self._loader, self.path if self._is_export else None, self._carried)

    def _predict_with_state(self, feeder: feeding.Feeder, encoded: Any) -> Arrays:
        signature = feeder.signature
        self._check_carried(signature)
        values = feeding.conformed(encoded, signature, optional=self._carried)
        with self._state_lock:
            outputs = feeder.run(self._with_state(values, signature))
            self._state = {name: outputs[source].copy() for name, source in self._carried.items()}
        return outputs

    def _check_carried(self, signature: Signature) -> None:
        for name, source in self._carried.items():
            if name not in signature.inputs or source not in signature.outputs:
                raise UsageError(
                    f"The state cannot go from the output {source!r} to the input {name!r}. The "
                    f"outputs are {listing(signature.outputs)}, and the inputs "
                    f"{listing(signature.inputs)}. A model_fn has only those in `features`, or "
                    "else in the first call."
                )

    def _with_state(self, values: Arrays, signature: Signature) -> Arrays:
        """Adds the carried inputs that the call does not give. They start as zeros."""
        count, state = len(next(iter(values.values()))), {}
        for name in self._carried.keys() - values.keys():
            tensor, carried = signature.inputs[name], self._state.get(name)
            if carried is not None and len(carried) != count:
                raise UsageError(
                    f"The state has {len(carried)} rows, and this call {count}. Call reset() first."
                )
            if carried is not None:
                state[name] = carried
            elif tensor.shape[1:].is_fully_defined():
                state[name] = blank(tensor.dtype.as_numpy_dtype, (count, *tensor.shape[1:]))
            else:
                raise UsageError(f"The shape of {name!r} is not fixed. Give it in the first call.")
        return values | state
