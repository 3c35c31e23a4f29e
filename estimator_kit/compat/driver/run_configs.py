"""Makes RunConfigs that do not read TF_CONFIG, and gives one its place in a cluster.

A RunConfig reads that variable by itself. It then refuses valid clusters, sends an export or an
evaluation to the cluster's servers, and logs the whole value, with any secret in a job's arguments.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope

_TF_CONFIG = Patch(
    "$TF_CONFIG",
    Scope.DRIVER,
    "Hidden while a RunConfig is made, which would refuse valid clusters and log any secret",
)


@contextlib.contextmanager
def without_tf_config() -> Iterator[None]:
    """Hides TF_CONFIG from the RunConfigs that are made within."""
    with _TF_CONFIG.hidden():
        yield


def for_cluster_task(config: Any, server: Any, task: tuple[str, int], rank: int) -> Any:
    """Returns a copy of the config for one of a cluster's trainers. The chief's `rank` is 0."""
    config, cluster = config.replace(), tf.train.ClusterSpec(server.server_def.cluster)
    sizes = {job: cluster.num_tasks(job) for job in cluster.jobs}
    config._cluster_spec, config._master = cluster, server.target
    config._task_type, config._task_id = task
    config._is_chief, config._global_id_in_cluster = rank == 0, rank
    config._num_ps_replicas = sizes.pop("ps", 0)
    config._num_worker_replicas = sum(sizes.values())
    config._session_config = server.server_def.default_session_config
    return config
