"""Fits TPUEstimator to the back end behind its address."""

import contextlib
import inspect
from typing import Any

from tensorflow.python.tpu import tpu_function

from estimator_kit.compat.driver import run_configs
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu import addresses
from estimator_kit.compat.tpu.tpu_sessions import BackendSession

_JOB = Patch(
    "python.tpu.tpu_system_metadata:master_job",
    Scope.BACKEND,
    "Names the job of a pod that stands in for an empty master, or all input would go to one host",
)
_CONFIG = Patch(
    "estimator.tpu.tpu_config:RunConfig.__init__",
    Scope.BACKEND,
    "Hides TF_CONFIG where its tasks are the hosts of a `pjrt://` TPU, and not Estimator's workers",
)
_OUTFEED = Patch(
    "estimator.tpu.tpu_estimator:TPUInfeedOutfeedSessionHook._run_outfeed",
    Scope.BACKEND,
    "Reads through a prepared call, as `Session.run` takes longer than a small step",
)
_RNN_CACHE = Patch(
    "python.ops.rnn:_should_cache",
    Scope.INSTALL,
    "Inside a `cond`, an RNN overlooks a TPU's loop, and would read its weights once for all steps",
)


def adapt_to_backends() -> None:
    """Applies this module's patches, for the rest of the process's life."""
    _JOB.wrap(_master_job)
    _CONFIG.wrap(_hide_tf_config_on_a_pod)
    _OUTFEED.wrap(_read_the_outfeed)
    _RNN_CACHE.wrap(_cache_only_off_a_tpu)


def _cache_only_off_a_tpu(should_cache: Any) -> bool:
    return not tpu_function.get_tpu_context().number_of_shards and should_cache()


def _master_job(master_job: Any, master: Any, cluster_def: Any) -> Any:
    address = addresses.destination(master)
    backend = addresses.backend_for(address)
    return master_job(address if backend and backend.hosts > 1 else master, cluster_def)


def _hide_tf_config_on_a_pod(construct: Any, *args: Any, **kwargs: Any) -> None:
    given = inspect.signature(construct).bind(*args, **kwargs).arguments
    master = getattr(given.get("cluster"), "backend_address", given.get("master"))
    backend = addresses.backend_for(addresses.destination(master))
    with run_configs.without_tf_config() if backend and backend.pod else contextlib.nullcontext():
        construct(*args, **kwargs)


class _PreparedSession:
    """Runs one set of fetches again and again, and looks them up only once."""

    def __init__(self, session: BackendSession) -> None:
        self._session = session
        self._call: Any = None

    def run(self, fetches: Any) -> None:
        if fetches:  # Prediction gives the outfeed's thread none, and reads the outfeed itself.
            self._call = self._call or self._session.prepared(fetches)
            self._call()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


def _read_the_outfeed(read: Any, hook: Any, queue: Any, session: Any) -> None:
    read(hook, queue, _PreparedSession(session) if isinstance(session, BackendSession) else session)
