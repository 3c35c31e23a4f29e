"""Says what a process gets: one ordered list for each way in, with the reasons for its order.

- `install` serves a program that calls it, or that imports the builders.
- `install_for_command` serves `train`, `predict`, `info`, and `check` with flags.
- `prepare_for_run` serves `run`, `compare`, and `check` with a script.
- `prepare_from_environment` serves a process with ESTIMATOR_KIT set. `startup` says when.
- `import_in_worker` serves a process that unpickles one of a script's functions.

The last three leave TensorFlow to the script's own import, and end in `install_for_script`. Each
step applies the patches of a scope in `compat.patches`. What the driver, a back end, a built
model_fn or the guard needs in addition is applied where it is used.

Every process with ESTIMATOR_KIT set loads this file, so the imports stand inside the functions.
Most of them would load TensorFlow, which makes their place a part of the order.
"""

from __future__ import annotations

import os

from estimator_kit.compat import import_hooks
from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.ecosystem import old_names
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement as numpy_requirement
from estimator_kit.compat.legacy.releases import written_for as choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

_has_estimator = False
_has_tensorflow_1 = False


def install(*, tf1: bool = False, written_for: str | None = None, numpy2: bool = False) -> None:
    """Brings `tf.estimator` back, and makes `virtual://N` and `pjrt://...` TPU addresses.

    Imports TensorFlow if need be. Calling it again does nothing, and undoes nothing.

    Args:
        tf1: also makes each later `import tensorflow` in your code give the 1.x namespace with
            `tf.contrib`, and turns 2.x behaviour off for the whole process and its children.
        written_for: also gives your code the TensorFlow of that release, as `run --written-for`
            does. It takes "2.0" to "2.15", or "1.15", which is the same as `tf1`.
        numpy2: keeps NumPy 2's arithmetic and printing, where those two would give NumPy 1's.

    Raises:
        ImportError: TensorFlow, tf-keras or NumPy has the wrong version.
        UsageError: there is no such release, or this process is set up for another.
    """
    release = choice.from_flags(tf1, written_for, "written_for")
    if numpy2:
        numpy_requirement.accept_numpy_2()
    if release:
        numpy_requirement.check()
    choice.choose(release)
    # Under `run`, the import of TensorFlow below would start `install_for_script` halfway through.
    redirect.run_waiting_action()
    _install_estimator()
    if release:
        _restore_python_and_numpy()
        _restore_for_legacy_code()
        _switch_to_the_release()


def install_for_command(verbose: bool, release: str | None) -> None:
    """Does what `install` does, with oneDNN on, and in silence unless `verbose`."""
    import logging

    from estimator_kit.compat import noise
    from estimator_kit.compat.speed import machine

    # TensorFlow reads this choice and its log levels as it loads, so they come first.
    machine.prefer_onednn()
    if verbose:
        logging.getLogger("tensorflow").setLevel(logging.INFO)
        install(written_for=release)
    else:
        with noise.quiet_import():
            install(written_for=release)
            noise.flush_first_session_notices()


def prepare_for_run(release: str | None, once_installed: Callable[[], None]) -> None:
    """Prepares for a script that this process is about to run.

    `once_installed` is called when the script has begun to import TensorFlow.
    """

    def install_and_tell() -> None:
        install_for_script(release)
        once_installed()

    choice.choose(release)
    # A script may use an old name in its first line, or start a child before it needs TensorFlow.
    _restore_python_and_numpy()
    # The rest waits, as scripts set TensorFlow's environment variables above their import.
    redirect.before_tensorflow_loads(install_and_tell)


def prepare_from_environment(mode: str) -> None:
    """Prepares as `prepare_for_run` does, but puts off whatever would slow Python's start.

    `mode` is the value of ESTIMATOR_KIT. A wrong one fails the first import of TensorFlow.
    """

    def install_with_hints() -> None:
        from estimator_kit.compat.legacy import hints

        try:
            release = choice.from_variable(mode)
        except ValueError:
            redirect.before_tensorflow_loads(install_with_hints)  # A second try must fail too.
            raise
        install_for_script(release)
        hints.add_to_tracebacks()  # `run` prints them by itself.

    def restore_methods_and_calls(_: object) -> None:
        import contextlib

        with contextlib.suppress(ValueError):  # Some of NumPy's results depend on the release.
            choice.choose(choice.from_variable(mode))
        _restore_methods_and_calls()

    numpy_requirement.check_when_needed()
    # Old names cost next to nothing, as each is looked for only when it is missed.
    old_names.restore()
    redirect.before_tensorflow_loads(install_with_hints)
    # Old calls cost imports. They cannot wait for TensorFlow, though: `from numpy import array`
    # stands above it, and would keep the function that refuses them.
    for library in ("numpy", "yaml"):
        import_hooks.after_import(library, restore_methods_and_calls)


def install_for_script(release: str | None) -> None:
    """Loads TensorFlow as a legacy script expects it: as that release, or as 2.15 for None."""
    choice.choose(release)
    _restore_python_and_numpy()
    install()

    from estimator_kit.compat.speed import fast_estimators

    _restore_for_legacy_code()
    _switch_to_the_release()
    # The driver has these two of its own, so only a script's Estimators get them.
    fast_estimators.speed_up_all()
    _fall_back_from_damaged_checkpoints()


def import_in_worker(mode: str, name: str) -> ModuleType:
    """Returns a module as a script has it, in a process that was sent one of its functions.

    Pickles name this function. `mode` is the script's ESTIMATOR_KIT, which a worker that was
    started elsewhere has not inherited.
    """
    if not _has_estimator:
        prepare_for_run(choice.from_variable(mode), lambda: None)
    resolver = redirect.resolver_for(name, {}) or redirect.import_plainly
    return resolver(name, ())


def send_every_tpu_to(address: str) -> None:
    """Has `address` serve every TPU that this process and its children ask for.

    Call it before TensorFlow loads, as the back end may have to claim its devices first.
    """
    from estimator_kit.compat import settings
    from estimator_kit.topology import address_syntax

    os.environ[address_syntax.EVERY_TPU] = address_syntax.checked_backend_address(address, "--tpu")
    settings.announce_a_tpu(address_syntax.stand_in_worker(0))


def _install_estimator() -> None:
    """Applies the scope INSTALL, and the part of BACKEND that recognizes an address."""
    global _has_estimator
    if _has_estimator:
        return

    from estimator_kit.compat import versions
    from estimator_kit.compat.revival import aliases, keras2, queue_runners, revive
    from estimator_kit.compat.speed import loading

    # Before TensorFlow loads: wrong versions would fail obscurely, and it chooses its Keras then.
    versions.check()
    keras2.select()
    with loading.without_garbage_collection(), loading.without_unused_packages():
        # This loads TensorFlow. All that follows imports Estimator, or patches it.
        revive.restore_estimator()
        aliases.restore()
        queue_runners.join_their_threads()

    from estimator_kit.compat import noise, servers
    from estimator_kit.compat.kernels import old_graphs
    from estimator_kit.compat.speed import sessions
    from estimator_kit.compat.tpu import (
        addresses,
        meta_graphs,
        resolvers,
        tpu_estimator,
        tpu_sessions,
    )
    from estimator_kit.topology import address_syntax
    from estimator_kit.tpu.pjrt.backend import PjrtDevices
    from estimator_kit.tpu.virtual.backend import VirtualTPU

    # These must be there before the first device, server or graph. Their own order is free.
    sessions.allow_threads_per_session()
    servers.keep_local_clusters_on_loopback()
    noise.quiet_idle_cuda_plugin()
    old_graphs.replace_missing_kernels()
    addresses.register("virtual", VirtualTPU)
    addresses.register("pjrt", PjrtDevices)
    tpu_sessions.route_to_backends()
    meta_graphs.load_tpu_graphs_on_cpu()
    resolvers.resolve_backend_addresses()
    tpu_estimator.adapt_to_backends()
    # Last, the back end of `run --tpu` starts, to claim its devices before the script can.
    addresses.backend_for(address_syntax.override_address())
    _has_estimator = True


def _restore_python_and_numpy() -> None:
    """Applies the part of the scope LEGACY that needs no TensorFlow, here and in any child."""
    own_code.pass_on(choice.as_variable())
    old_names.restore()
    _restore_methods_and_calls()


def _restore_methods_and_calls() -> None:
    from estimator_kit.compat.legacy.ecosystem import old_calls, old_methods
    from estimator_kit.compat.legacy.ecosystem.numpy_1 import switches

    switches.turn_on()
    old_methods.restore()
    # A program such as pip inherits ESTIMATOR_KIT from a script, and must keep today's errors.
    own_code.unless_installed_program(old_calls.restore)


def _restore_for_legacy_code() -> None:
    """Applies the rest of the scope LEGACY, which serves code for 1.x and for 2.15 alike."""
    from estimator_kit.compat import noise
    from estimator_kit.compat.legacy import estimator_1x, old_settings, views
    from estimator_kit.compat.legacy.ecosystem import libraries, old_pickles
    from estimator_kit.compat.legacy.old_answers import restoration as old_answers
    from estimator_kit.compat.legacy.originals.old_keras import importing, lambdas, scikit_learn

    noise.hide_deprecation_notices()  # Before the switch to 1.x, which would print some.
    libraries.restore()
    old_settings.restore()
    old_answers.restore_for_every_release()
    estimator_1x.restore_results()
    importing.serve_companions()
    lambdas.restore_for_tf_keras()
    scikit_learn.restore()
    old_pickles.restore()
    views.pickle_with(lambda name: (import_in_worker, (choice.as_variable(), name)))


def _switch_to_the_release() -> None:
    """Applies what depends on the release that the code was written for."""
    if choice.is_tf1():
        _switch_to_tensorflow_1()
    else:
        _switch_to_tensorflow_2()


def _switch_to_tensorflow_2() -> None:
    """Applies the scope TF2, and as much of RELEASE as the named release needs."""
    from estimator_kit.compat.legacy import legacy_imports
    from estimator_kit.compat.legacy.old_answers import restoration as old_answers
    from estimator_kit.compat.legacy.releases import restoration as releases

    releases.restore()
    old_answers.restore_for_tensorflow_2()
    legacy_imports.serve_keras_2()


def _switch_to_tensorflow_1() -> None:
    """Applies the scope TF1."""
    global _has_tensorflow_1
    if _has_tensorflow_1:
        return

    from estimator_kit.compat.legacy import estimator_1x, gpu_options, legacy_imports
    from estimator_kit.compat.legacy.old_answers import restoration as old_answers
    from estimator_kit.compat.legacy.old_answers.keras_1x import restoration as keras_1x
    from estimator_kit.compat.legacy.old_servers import writing

    # First, as a module that the next steps import may choose its classes by this switch.
    legacy_imports.turn_off_v2_behaviour()
    gpu_options.restore()
    legacy_imports.serve_keras_1x()
    keras_1x.restore()
    estimator_1x.restore_for_tensorflow_1()
    writing.write_graphs_for_1_15()
    old_answers.restore_for_tensorflow_1()
    # Last, so that no import gets the 1.x namespace before it is complete.
    legacy_imports.serve_tensorflow_1x()
    _has_tensorflow_1 = True


def _fall_back_from_damaged_checkpoints() -> None:
    """Applies the scope RUN."""
    from estimator_kit.compat.legacy import restoring
    from estimator_kit.storage import fall_back
    from estimator_kit.tpu.pod import joining

    def repair(folder: str) -> None:
        if pod := joining.current():
            pod.run_on_first_host(lambda: fall_back.repair(folder))
        else:
            fall_back.repair(folder)

    restoring.check_before_restoring(repair, fall_back.replacement)
