"""In the compiler's process, puts XLA's CPU compiler in the place of libtpu.

It shows that the program reaches a real compiler and that the answers come back. It shows nothing
about a TPU.
"""

import json
import math
import os
import sys
import types


def _stand_in():
    import jax
    from jax.experimental import topologies
    from jaxlib import xla_client

    def describe(name, platform, chip_config_name=None, **_):
        if path := os.environ.get("STAND_IN_ENVIRONMENT"):
            with open(path, "w") as file:
                json.dump(dict(os.environ) | {"tensorflow": "tensorflow" in sys.modules}, file)
        generation, shape = name.split(":")
        per_chip = 1 if chip_config_name == "megacore" or generation in ("v5e", "v6e") else 2
        count = per_chip * math.prod(map(int, shape.split("x")))
        client = xla_client.make_cpu_client(num_devices=count)
        return types.SimpleNamespace(devices=client.devices())

    compile_anything = jax.stages.Lowered.compile

    def compile_or_crash(lowered):
        if os.environ.get("STAND_IN_CRASHES"):
            print("Check failed: something", file=sys.stderr, flush=True)
            os._exit(134)
        return compile_anything(lowered)

    topologies.get_topology_desc, jax.stages.Lowered.compile = describe, compile_or_crash


if "estimator_kit.tpu.xla.worker" in sys.orig_argv:
    _stand_in()
