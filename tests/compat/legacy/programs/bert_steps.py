"""Pre-trains a tiny BERT, on fixed data and from one start, on each address that it is given."""

import os
import shutil
import sys

import numpy as np
import tensorflow as tf
from bert import modeling, run_pretraining

config = modeling.BertConfig.from_json_file("config.json")
config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0.0


def input_fn(params):
    draw = np.random.RandomState(0).randint
    features = {
        "input_ids": draw(13, size=(320, 16)),
        "input_mask": draw(4, size=(320, 16)) > 0,
        "segment_ids": draw(2, size=(320, 16)),
        "masked_lm_positions": draw(16, size=(320, 2)),
        "masked_lm_ids": draw(13, size=(320, 2)),
        "next_sentence_labels": draw(2, size=(320, 1)),
    }
    features = {name: np.int32(x) for name, x in features.items()}
    features["masked_lm_weights"] = np.ones((320, 2), np.float32)
    dataset = tf.data.Dataset.from_tensor_slices(features)
    return dataset.batch(params["batch_size"], drop_remainder=True)


def train(address, folder, steps):
    model_fn = run_pretraining.model_fn_builder(config, None, 1e-3, 21, 5, True, True)
    loops = tf.contrib.tpu.TPUConfig(iterations_per_loop=7)
    run = tf.contrib.tpu.RunConfig(
        master=address, model_dir=folder, tpu_config=loops, tf_random_seed=0
    )
    tf.contrib.tpu.TPUEstimator(model_fn, config=run, train_batch_size=16).train(
        input_fn, steps=steps
    )


if "TF_CONFIG" in os.environ:  # A host of a pod, with its address and the folder to go on in.
    train(*sys.argv[1:], 20)
else:
    train("virtual://1", "start", 1)
    for index, address in enumerate(sys.argv[1:]):
        shutil.copytree("start", str(index))
        train(address, str(index), 20)
