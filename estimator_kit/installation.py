"""Joins the revived Estimator to the TPU back ends."""

import functools
import os

from estimator_kit.compat import noise, settings
from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.ecosystem import old_calls
from estimator_kit.topology import address_syntax


def install(*, tf1: bool = False) -> None:
    """Brings `tf.estimator` back, and makes `virtual://N` and `pjrt://...` TPU addresses.

    Imports TensorFlow if need be. Calling it again does nothing, and undoes nothing.

    Args:
        tf1: also makes each later `import tensorflow` in your code give the 1.x namespace with
            `tf.contrib`, and turns 2.x behaviour off for the whole process and its children.

    Raises:
        ImportError: TensorFlow or tf-keras has the wrong version.
    """
    redirect.run_waiting_action()
    _install_estimator()
    if tf1:
        restore_the_world_around(tf1)
        noise.hide_deprecation_notices()

        from estimator_kit.compat.legacy import legacy_imports

        legacy_imports.as_in_tensorflow_1()


def restore_the_world_around(tf1: bool) -> None:
    """Restores what Python and NumPy have dropped, and has child processes follow this one."""
    own_code.pass_on("tf1" if tf1 else "tf2")
    old_calls.restore()


def send_every_tpu_to(address: str) -> None:
    """Holds for this process and its children."""
    os.environ[address_syntax.EVERY_TPU] = address_syntax.checked_backend_address(address, "--tpu")
    settings.announce_a_tpu(address_syntax.stand_in_worker(0))


def install_for_script(tf1: bool) -> None:
    """Also restores what a script of that time could expect of Keras and other libraries."""
    restore_the_world_around(tf1)
    install()
    noise.hide_deprecation_notices()
    install(tf1=tf1)

    from estimator_kit.compat.speed import fast_estimators

    fast_estimators.speed_up_all()
    if not tf1:
        from estimator_kit.compat.legacy import legacy_imports

        legacy_imports.as_in_tensorflow_2_15()


@functools.cache
def _install_estimator() -> None:
    from estimator_kit.compat.revival import revive

    revive.estimator()

    from estimator_kit.compat import servers
    from estimator_kit.compat.kernels import old_graphs
    from estimator_kit.compat.speed import sessions
    from estimator_kit.compat.tpu import (
        addresses,
        meta_graphs,
        resolvers,
        tpu_estimator,
        tpu_sessions,
    )
    from estimator_kit.tpu.pjrt.backend import PjrtDevices
    from estimator_kit.tpu.virtual.backend import VirtualTPU

    sessions.allow_threads_per_session()
    servers.keep_local_clusters_on_loopback()
    old_graphs.replace_missing_kernels()
    addresses.register("virtual", VirtualTPU)
    addresses.register("pjrt", PjrtDevices)
    tpu_sessions.route_to_backends()
    meta_graphs.load_tpu_graphs_on_cpu()
    resolvers.resolve_backend_addresses()
    tpu_estimator.adapt_to_backends()
    addresses.backend_for(
        address_syntax.override_address()
    )  # It may have to claim its devices first.
