"""Trains Mesh TensorFlow's transformer to copy ids, and decodes on a TPU and on the CPU."""

import json
import os
import sys
import types

import gin
import mesh_tensorflow as mtf
import numpy as np
import tensorflow.compat.v1 as tf
from mesh_tensorflow.transformer import utils

BATCH, LENGTH, STEPS = 8, 4, 60
IDS = np.int32(np.random.RandomState(0).randint(2, 8, (64, LENGTH)))
IDS[:, -1] = 1

tf.disable_v2_behavior()
gin.parse_config_file(os.path.join(os.path.dirname(utils.__file__), "gin/defaults.gin"))
gin.parse_config(
    """
    num_layers = 1
    d_model = 16
    d_ff = 16
    num_heads = 4
    d_kv = 4
    dropout_rate = 0.0
    utils.get_variable_dtype.activation_dtype = "float32"
    """
)


def estimator(use_tpu):
    return utils.get_estimator(
        model_type="bitransformer",
        vocabulary=types.SimpleNamespace(vocab_size=8),
        mesh_shape=mtf.convert_to_shape("batch:2,model:4" if use_tpu else ""),
        layout_rules=mtf.convert_to_layout_rules("batch:batch,d_ff:model,heads:model,vocab:model"),
        model_dir="run",
        batch_size=BATCH,
        sequence_length={"inputs": LENGTH, "targets": LENGTH},
        autostack=True,
        learning_rate_schedule=0.05,
        keep_checkpoint_max=1,
        save_checkpoints_steps=STEPS,
        optimizer=mtf.optimize.AdafactorOptimizer,
        predict_fn=None,
        variable_filter=None,
        ensemble_inputs=None,
        use_tpu=use_tpu,
        tpu_job_name=None,
        iterations_per_loop=STEPS,
        cluster=tf.distribute.cluster_resolver.TPUClusterResolver("t5") if use_tpu else None,
    )


def batches(**features):
    tf.set_random_seed(0)  # Of the Estimator's graph.
    return tf.data.Dataset.from_tensor_slices(features).batch(BATCH, drop_remainder=True)


estimator(True).train(lambda params: batches(inputs=IDS, targets=IDS).repeat(), max_steps=STEPS)
decoded = [
    [
        row["outputs"].tolist()
        for row in estimator(on).predict(lambda params: batches(inputs=IDS[:16]))
    ]
    for on in (True, False)
]
json.dump([IDS[:16].tolist(), *decoded], sys.stdout)
