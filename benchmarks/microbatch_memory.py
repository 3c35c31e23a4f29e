"""Peak memory of training `enet` on one batch of 64 images of 128x128, whole and in parts.

Run `python -m benchmarks.microbatch_memory`. It needs 4 GB of memory.
"""

import tempfile

from benchmarks.input_memory import peak_mib

SCRIPT = """
import sys, numpy as np, estimator_kit as ek, input_fns, model_fns
from model_fns import optimizers
folder, batch_size, count = sys.argv[1], *map(int, sys.argv[2:])
optimizer = optimizers.with_microbatches(optimizers.adam(1e-3), count)
model_fn = model_fns.model_fn_builder(model_fns.networks.enet, model_fns.Segmentation(4), optimizer)
data = np.ones((64, 128, 128, 3), np.uint8), np.ones((64, 128, 128), np.uint8)
estimator = ek.make_estimator(model_fn, ek.Options(model_dir=folder, train_batch_size=batch_size))
estimator.train(input_fns.input_fn_builder(data, training=True), steps=2)
"""


def main():
    print("| Batch | Microbatches | Peak |\n|---|---|---|")
    for batch_size, count in ((64, 1), (64, 2), (64, 8), (8, 1)):
        with tempfile.TemporaryDirectory() as folder:
            peak = peak_mib("-c", SCRIPT, folder, batch_size, count)
        print(f"| {batch_size} | {count} | {peak:,.0f} MiB |", flush=True)


if __name__ == "__main__":
    main()
