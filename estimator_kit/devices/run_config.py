"""Turns Options into a TPU RunConfig."""

import logging
import re
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat.tpu import addresses
from estimator_kit.config.options import Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.devices import remote, tpu_address
from estimator_kit.devices.cloud_tpu import CloudTpu
from estimator_kit.topology import address_syntax

_logger = logging.getLogger(__name__)
_tpu = tf.compat.v1.estimator.tpu


class Connection(NamedTuple):
    """What `connect` has learned of the TPU. The defaults stand for a run without one."""

    resolver: Any = None
    shards: int | None = None
    hosts: int = 1
    cloud_tpu: CloudTpu | None = None


def make_run_config(options: Options) -> Any:
    """Returns a `tf.compat.v1.estimator.tpu.RunConfig`. With `use_tpu`, contacts the TPU.

    Raises:
        UsageError: there is no TPU, or the options do not suit it.
        ConnectionError: the TPU is preempted, or not ready within `options.tpu_timeout`.
    """
    if options.strategy not in (None, "none"):
        raise UsageError(
            "Options.strategy is for train_and_evaluate. Give an Estimator of your own a "
            "RunConfig with train_distribute."
        )
    return run_config(options, connect(options))


def run_config(options: Options, tpu: Connection) -> Any:
    """Returns the TPU RunConfig for a connection that is already made."""
    # PER_HOST_V1 gives an input_fn the batch that it gets on a CPU, but cannot evaluate on a pod.
    modes = _tpu.InputPipelineConfig
    return _tpu.RunConfig(
        cluster=tpu.resolver,
        model_dir=options.model_dir,
        session_config=_with_cpus_for_stages(options),
        tf_random_seed=options.seed,
        save_checkpoints_steps=options.save_checkpoints_steps,
        save_summary_steps=options.log_every_steps,
        log_step_count_steps=options.log_every_steps,
        tpu_config=_tpu.TPUConfig(
            iterations_per_loop=options.iterations_per_loop or options.save_checkpoints_steps,
            num_shards=tpu.shards,
            per_host_input_for_training=modes.PER_HOST_V1 if tpu.hosts == 1 else modes.PER_HOST_V2,
        ),
    )


def reserve_the_devices(options: Options) -> None:
    """Lets a pjrt:// back end claim its accelerators, before TensorFlow's first op takes them."""
    if options.use_tpu and (requested := tpu_address.requested_tpu(options)):
        addresses.backend_for(requested.address)


def connect(options: Options) -> Connection:
    """Finds the requested TPU, waits for it and counts its cores, if `use_tpu` is set."""
    requested = tpu_address.requested_tpu(options)
    if not options.use_tpu:
        if requested and (options.tpu or requested.is_made_by_service):
            _logger.warning("%s has no effect without --use-tpu.", requested.origin)
        return Connection()
    if not requested:
        raise UsageError(
            "--use-tpu needs a TPU, and neither --tpu nor TPU_NAME names one. "
            "To rehearse on this machine, add --tpu=virtual://8."
        )
    remote.check_paths(options, "--model-dir", [options.model_dir])
    resolver, cloud_tpu = _resolve(requested, options.tpu_timeout)
    try:
        with tf.Graph().as_default():
            system = resolver.get_tpu_system_metadata()
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(f"Cannot use the TPU {requested.address}: {error}") from error
    if not system.num_cores:
        raise UsageError(
            f"There are no TPU cores at {requested.address}. To rehearse, use --tpu=virtual://8."
        )
    shards = _shards(options, system.num_cores)
    return Connection(resolver, shards, system.num_hosts if shards > 1 else 1, cloud_tpu)


def _with_cpus_for_stages(options: Options) -> Any:
    """Returns a session config with the CPU devices that `stage_devices` names, or None.

    A session has only one unless it asks for more.
    """
    indexes = re.findall(r"(?i)cpu:(\d+)", str(options.stage_devices))
    if not indexes or options.use_tpu:
        return None
    count = max(map(int, indexes)) + 1
    return tf.compat.v1.ConfigProto(device_count={"CPU": count}, allow_soft_placement=True)


def _resolve(requested: tpu_address.RequestedTpu, timeout: float) -> tuple[Any, CloudTpu | None]:
    if requested.is_name or requested.workers:
        cloud_tpu = CloudTpu(requested, timeout)
        cloud_tpu.wait_until_ready()
        return cloud_tpu.resolver, cloud_tpu
    # Anything else would be looked up with Google Cloud as a TPU's name.
    if requested.address != "local" and not addresses.backend_for(requested.address):
        raise UsageError(f"{requested.address!r} is not a TPU address. Use {address_syntax.FORMS}.")
    return tf.distribute.cluster_resolver.TPUClusterResolver(requested.address), None


def _shards(options: Options, cores: int) -> int:
    shards = options.num_shards or cores
    if shards not in (1, cores):
        raise UsageError(
            f"--num-shards is {shards}, but the TPU has {cores} cores, and TPUEstimator uses "
            "all of them or one. Leave the flag out."
        )
    for name in ("train_batch_size", "eval_batch_size"):
        check_divides(options, name, shards, f"the TPU's {shards} cores")
    return shards


def check_divides(options: Options, name: str, parts: int, sharers: str) -> None:
    """Raises UsageError unless the batch size `name` splits evenly. `sharers` names the parts."""
    size = getattr(options, name)
    if size and size % parts != 0:
        choices = nearest_multiples(size, parts)
        raise UsageError(f"{flag(name)} is {size}, which {sharers} do not divide. Use {choices}.")


def nearest_multiples(size: int, parts: int) -> str:
    """Names the multiples of `parts` on either side of `size`, as in "8 or 16"."""
    lower = size // parts * parts
    return " or ".join(str(each) for each in (lower, lower + parts) if each)
