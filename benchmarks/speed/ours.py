"""estimator-kit with its defaults, which include a checkpoint every 100 steps."""

import functools
import json
import pathlib
import time

import numpy as np

import estimator_kit as ek
import input_fns
import model_fns
from benchmarks.speed import readings, workloads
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


def train(folder, model, batch_size, steps, interval, tpu=None, **more):
    options = _options(folder, batch_size, steps, tpu, log_every_steps=interval, **more)
    ek.train_and_evaluate(*_parts(model), None, options)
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


def evaluate_often(folder, model, batch_size, steps, interval, examples):
    began = time.perf_counter()
    eval_fn = input_fns.input_fn_builder(workloads.data(model, examples), training=False)
    options = _options(folder, batch_size, steps, eval_every_steps=interval)
    ek.train_and_evaluate(*_parts(model), eval_fn, options)
    return {"seconds": time.perf_counter() - began}
