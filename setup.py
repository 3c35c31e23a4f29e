"""What pyproject.toml cannot say. Job launchers also run `python setup.py sdist`."""

from setuptools import Command, Distribution, setup


class InstallStartupFile(Command):
    """Puts the file that heeds ESTIMATOR_KIT beside the packages, in editable installs too."""

    user_options = ()

    def initialize_options(self):
        self.install_dir = None

    def finalize_options(self):
        self.set_undefined_options("install", ("install_lib", "install_dir"))

    def run(self):
        self.mkpath(self.install_dir)
        self.copy_file("estimator_kit.pth", self.install_dir)

    def get_outputs(self):
        return [f"{self.install_dir}/estimator_kit.pth"]


class WithData(Distribution):
    has_data = Distribution.has_data_files  # An editable install asks by this name.


setup(
    # Old and new versions of setuptools share no spelling of the licence in pyproject.toml.
    license="Apache-2.0",
    data_files=[("", ["estimator_kit.pth"])],
    distclass=WithData,
    cmdclass={"install_data": InstallStartupFile},
)
