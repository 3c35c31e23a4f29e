"""estimator-kit with its defaults, which include a checkpoint every 100 steps."""

import functools
import json
import pathlib
import re
import statistics
import time

import numpy as np

import estimator_kit as ek
import input_fns
import model_fns
from benchmarks.speed import legacy, readings, workloads
from benchmarks.speed.legacy import tf  # Only after the builders, which install Estimator.
from estimator_kit.train import main


def _parts(model):
    network = getattr(model_fns.networks, model)
    network = functools.partial(network, hidden_units=[64]) if model == "mlp" else network
    is_text = model == "transformer_lm"
    head = (
        model_fns.TokenSequence(workloads.TOKENS)
        if is_text
        else model_fns.Classification(workloads.CLASSES)
    )
    model_fn = model_fns.model_fn_builder(network, head, model_fns.optimizers.adam(workloads.RATE))
    return model_fn, input_fns.input_fn_builder(workloads.data(model), training=True)


def _options(folder, batch_size, steps, tpu=None, **more):
    device = {"use_tpu": True, "tpu": tpu} if tpu else {}
    return ek.Options(
        model_dir=folder, train_batch_size=batch_size, max_steps=steps, **device, **more
    )


def train(folder, model, batch_size, steps, interval, tpu=None, own=False, **more):
    own_parts = legacy.model_fn_of(model), lambda: workloads.dataset(model, batch_size)
    options = _options(folder, batch_size, steps, tpu, log_every_steps=interval, **more)
    ek.train_and_evaluate(*(own_parts if own else _parts(model)), None, options)
    return readings.of_training(folder, interval)


def bert(folder, batch_size, steps):
    """The sizes, optimizer and data of the job `bert`."""
    shape = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 4}
    shape |= {"intermediate_size": 1024, "vocab_size": 30522}
    (model := pathlib.Path(folder, "model")).mkdir(parents=True)
    (model / "bert_config.json").write_text(json.dumps(shape))
    ids = np.random.default_rng(0).integers(0, 30522, (256, 128))
    np.savez(data := model / "data.npz", input_ids=ids, label=ids[:, 0] % 2)
    flags = ["--model=bert", f"--pretrained={model}", "--init-exclude=.", f"--train-data={data}"]
    flags += [f"--train-batch-size={batch_size}", f"--max-steps={steps}", "--log-every-steps=4"]
    main([*flags, f"--model-dir={folder}/run", "--mode=train"])
    return {"train": readings.of_training(f"{folder}/run", 4)["speed"]}


class _Tracer(tf.train.SessionRunHook):
    def begin(self):
        self.shares = []

    def before_run(self, context):
        return tf.train.SessionRunArgs(None, options=tf.RunOptions(trace_level=1))

    def after_run(self, context, values):
        ops = [x for each in values.run_metadata.step_stats.dev_stats for x in each.node_stats]
        products = [x for x in ops if re.search(r"= \w*(MatMul|Conv)", x.timeline_label)]
        self.shares.append(
            sum(x.all_end_rel_nanos for x in products) / sum(x.all_end_rel_nanos for x in ops)
        )


def share_of_products(folder, model):
    """Of the time in ops, traced one at a time."""
    (model_fn, input_fn), tracer = _parts(model), _Tracer()
    config = tf.estimator.RunConfig(
        folder, session_config=tf.ConfigProto(inter_op_parallelism_threads=-1)
    )
    params = {"batch_size": workloads.WORKLOADS[model].batch_size}
    tf.estimator.Estimator(model_fn, None, config, params).train(input_fn, [tracer], steps=30)
    return {"share": statistics.median(tracer.shares)}


def evaluate_often(folder, model, batch_size, steps, interval, examples):
    began = time.perf_counter()
    eval_fn = input_fns.input_fn_builder(workloads.data(model, examples), training=False)
    options = _options(folder, batch_size, steps, eval_every_steps=interval)
    ek.train_and_evaluate(*_parts(model), eval_fn, options)
    return {"seconds": time.perf_counter() - began}


def predict_one(folder, model, calls):
    result = ek.train_and_evaluate(*_parts(model), None, _options(folder, 1, 1))
    predictor, (example, _) = ek.Predictor(result.export_dir), workloads.data(model, 1)
    predictor(example)
    began = time.perf_counter()
    for _ in range(calls):
        predictor(example)
    return {"seconds": (time.perf_counter() - began) / calls}


def build_graph(folder, model, batch_size, cores):
    """Up to the end of one step, as the virtual TPU makes its replicas in the first run."""
    (model_fn, input_fn), began = _parts(model), time.perf_counter()
    ek.make_estimator(model_fn, _options(folder, batch_size, 1, f"virtual://{cores}")).train(
        input_fn, steps=1
    )
    return {"seconds": time.perf_counter() - began}
