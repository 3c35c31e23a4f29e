"""Logical CPUs stand in for a machine's GPUs, and can be set only in a new process."""

import json
import pathlib

from tests import forking, support
from tests.distribution import cases

ROOT = pathlib.Path(__file__).parent.parent.parent

ON_TWO_DEVICES = """
import collections, json, sys
import estimator_kit as ek
ek.install()
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from tests.distribution import cases

places = collections.defaultdict(set)

class Placement(tf.compat.v1.train.SessionRunHook):
    def before_run(self, run_context):
        options = tf.compat.v1.RunOptions(output_partition_graphs=True)
        return tf.compat.v1.train.SessionRunArgs([], options=options)

    def after_run(self, run_context, run_values):
        for part in run_values.run_metadata.partition_graphs:
            for node in part.node:
                if node.op == "TanhGrad":
                    places[node.device[-5:]].add(node.name.partition("_replica_")[2] or "0")

*functions, _ = cases.CASES["batch_norm_and_regularizers"]()
options = ek.Options(
    model_dir=sys.argv[1], train_batch_size=8, max_steps=7, seed=1, use_tpu=True, tpu="virtual://4"
)
ek.train_and_evaluate(*functions, options, hooks=[Placement()])
print(json.dumps({device: sorted(replicas) for device, replicas in places.items()}))
"""


def test_replicas_take_turns_at_the_devices_and_give_one_devices_weights(tmp_path):
    done = forking.python("-c", ON_TWO_DEVICES, tmp_path / "spread", cwd=ROOT)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == {"CPU:0": ["0", "2"], "CPU:1": ["1", "3"]}
    cases.train("batch_norm_and_regularizers", tmp_path / "one")
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "spread")
