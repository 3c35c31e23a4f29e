import json

import numpy as np


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    x = np.random.default_rng(rows).normal(size=rows)
    path.write_text("x,label\n" + "".join(f"{each:.3f},{int(each > 0)}\n" for each in x))


def result_in(folder):
    return json.loads((folder / "result.json").read_text())
