"""Looking a name up runs no program."""

from estimator_kit.scanning import probe
from estimator_kit.scanning.names import Name


def test_no_main_module_is_run():
    name = Name("numpy.f2py", "__main__")
    assert probe._answer(name, may_import=True) == probe.Answer()  # noqa: SLF001
