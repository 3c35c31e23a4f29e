"""How opening a table grows with its rows, and a run with its columns.

Run `python -m benchmarks.tables`. Each figure is from a fresh process.
"""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

_OPEN = """
import resource, sys, time, input_fns
began = time.process_time()
input_fns.open_source(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
print(f"{time.process_time() - began:.1f} CPU seconds, peak {peak} MiB")
"""

_RUN = """
import sys, time, estimator_kit as ek, input_fns, model_fns
model_fn = model_fns.model_fn_builder(
    model_fns.networks.mlp, model_fns.Classification(5), model_fns.optimizers.sgd(0.1)
)
input_fn = input_fns.input_fn_builder(sys.argv[1], training=True)
began = time.process_time()
ek.train_and_evaluate(model_fn, input_fn, None, ek.Options(model_dir=sys.argv[2], max_steps=2))
print(f"{time.process_time() - began:.1f} CPU seconds for two steps, the save and the export")
"""


def long_table(path, rows):
    """Six numbers, of which one is often missing, three categories and a label."""
    random, size = np.random.default_rng(0), 100_000
    frame = pd.DataFrame({f"x{i}": random.normal(size=size).round(4) for i in range(4)})
    frame["count"], frame["rare"] = random.integers(0, 1000, size), frame.x0.where(frame.x1 > 0)
    for name, values in (("town", 500), ("job", 20), ("device", 4), ("label", 2)):
        frame[name] = random.choice([f"{name}{i}" for i in range(values)], size)
    text = frame.to_csv(index=False, header=False)
    with open(path, "w") as file:
        file.writelines([",".join(frame) + "\n", *[text] * (rows // size)])


def wide_table(path, columns):
    cells = np.random.default_rng(0).choice(list("abcde"), (1000, columns + 1))
    names = [*(f"k{i}" for i in range(columns)), "label"]
    pd.DataFrame(cells, columns=names).to_csv(path, index=False)


def last_line_of(*arguments):
    done = subprocess.run([sys.executable, "-c", *arguments], check=True, capture_output=True)
    return done.stdout.decode().splitlines()[-1]


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.csv"
        for rows in (200_000, 2_000_000, 6_000_000):
            long_table(path, rows)
            print(f"{rows:,} rows: {last_line_of(_OPEN, path)}", flush=True)
        for columns in (200, 2000, 4000):
            wide_table(path, columns)
            print(f"{columns:,} columns: {last_line_of(_RUN, path, f'{folder}/{columns}')}")


if __name__ == "__main__":
    main()
