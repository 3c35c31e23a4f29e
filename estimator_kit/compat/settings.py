"""Changes settings of other libraries that hold for the whole process. Imports no TensorFlow."""

import csv

from estimator_kit.compat.patches import Patch, Scope

_FINDS_A_TPU = "Scripts look for it to learn whether there is a TPU"
_TPU_NAME = Patch("$TPU_NAME", Scope.RUN_ON_TPU, _FINDS_A_TPU)
_COLAB_ADDRESS = Patch("$COLAB_TPU_ADDR", Scope.RUN_ON_TPU, _FINDS_A_TPU)
_JAX_PLATFORMS = Patch(
    "$JAX_PLATFORMS",
    Scope.CHECK,
    "A model that uses JAX would load libtpu, and keep its lock from the compiler's process",
)
_JAX_CACHE = Patch(
    "jax:config.jax_compilation_cache_dir",
    Scope.BACKEND,
    "Keeps compiled programs across restarts, unless the user has named a folder",
    since=(2, 20),
)
_CSV_FIELDS = Patch(
    "csv:field_size_limit",
    Scope.INPUT,
    "Is raised when a table is read, as a cell of text may be longer than Python allows",
)


def announce_a_tpu(worker: str) -> None:
    """Sets the variables by which a script finds a TPU, unless the user has set them."""
    _TPU_NAME.set("local")
    _COLAB_ADDRESS.set(worker)


def keep_jax_on_the_cpu() -> None:
    """Keeps JAX from loading any accelerator's library. Call it before JAX is imported."""
    _JAX_PLATFORMS.overwrite("cpu")


def keep_jax_compilations_in(folder: str) -> None:
    """Turns JAX's persistent cache on, unless it already has a folder."""
    with _JAX_CACHE.applying() as (config,):
        if config.jax_compilation_cache_dir is None:
            config.update("jax_compilation_cache_dir", folder)


def accept_csv_cells_of(characters: int) -> None:
    """Raises the `csv` module's limit on a cell's length, and never lowers it."""
    with _CSV_FIELDS.applying():
        csv.field_size_limit(max(csv.field_size_limit(), characters))
