"""Peak memory of the train command at ten times the data, and a run on a 3 GB array.

Run `python -m benchmarks.input_memory`. It needs 4 GB of temporary space and of memory.
"""

import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

ARRAY_SCRIPT = """
import sys, numpy as np, estimator_kit as ek, input_fns, model_fns
x = np.ones((750_000, 1000), np.float32)
head, adam = model_fns.Classification(2), model_fns.optimizers.adam(1e-3)
ek.train_and_evaluate(
    model_fns.model_fn_builder(model_fns.networks.mlp, head, adam),
    input_fns.input_fn_builder((x, np.arange(len(x)) % 2), training=True),
    None,
    ek.Options(model_dir=sys.argv[1], max_steps=100, use_tpu=True, tpu="virtual://8"),
)
"""

# In processes of their own, as a child's peak starts from its parent's size.
WRITERS = {
    "records": ("d.write_records(path, d.tokens, count)", 400_000),
    "images": ("d.write_images(path, d.thumbnail, count, 'png')", 10_000),
    "table": ("d.write_table(path, count)", 100_000),
}


def peak_mib(*arguments):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def one_epoch(root, statement, count):
    data, prelude = root / "data", "import pathlib, benchmarks.input_data as d"
    peak_mib("-c", f"{prelude}; path, count = pathlib.Path({str(data)!r}), {count}; {statement}")
    peak = peak_mib(
        *("-m", "estimator_kit.train", f"--train-data={data}", f"--model-dir={root / 'run'}"),
        *("--num-epochs=1", "--train-batch-size=512", "--save-checkpoints-steps=1000000"),
    )
    for folder in root.iterdir():
        shutil.rmtree(folder)
    return f"{count:,}: {peak:,.0f} MiB"


def main():
    print("| Data | Examples: peak | Ten times as many |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        root = pathlib.Path(name)
        for kind, (statement, count) in WRITERS.items():
            peaks = [one_epoch(root, statement, each) for each in (count, 10 * count)]
            print(f"| {kind} | {' | '.join(peaks)} |", flush=True)
        peak = peak_mib("-c", ARRAY_SCRIPT, root)
        size = sum(path.stat().st_size for path in root.rglob("*")) / 2**20
        print(f"\nA 3 GB array: peak {peak:,.0f} MiB, model directory {size:,.1f} MiB")


if __name__ == "__main__":
    main()
