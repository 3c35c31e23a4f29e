"""How opening a table grows with its rows, and a whole run with its columns.

Run `python -m benchmarks.tables`. Each figure is from a fresh process.
"""

import os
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


def seconds_of_a_run(folder, columns):
    cells = np.random.default_rng(0).choice(list("abcde"), (1000, columns + 1))
    names = [*(f"k{i}" for i in range(columns)), "label"]
    pd.DataFrame(cells, columns=names).to_csv(f"{folder}/wide.csv", index=False)
    flags = [f"--train-data={folder}/wide.csv", "--max-steps=2", f"--model-dir={folder}/{columns}"]
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "estimator_kit.train", *flags], check=True, capture_output=True
    )
    return sum(os.times()[2:4]) - sum(before[2:4])


def main():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (200_000, 2_000_000, 6_000_000):
            long_table(path := f"{folder}/long.csv", rows)
            said = subprocess.run(
                [sys.executable, "-c", _OPEN, path], check=True, capture_output=True, text=True
            )
            print(f"{rows:,} rows: {said.stdout}", end="", flush=True)
        for columns in (2, 200, 2000):
            print(f"{columns:,} columns: {seconds_of_a_run(folder, columns):.1f} CPU seconds")


if __name__ == "__main__":
    main()
