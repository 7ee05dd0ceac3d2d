"""The project, built into a wheel and installed away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Installed(NamedTuple):
    folder: Path
    """Holds the packages and their metadata. Dependencies still come from this environment."""
    env: dict[str, str]
    """Makes a process import from `folder`, ahead of the checkout."""


def install(project, folder):
    """Build a project's wheel in `folder`, and give the folder into which that was installed."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    alone = ["--no-deps", "--no-index"]
    packages = folder / "packages"
    subprocess.run([*pip, "wheel", *alone, "--no-build-isolation", "-w", folder, project], check=True)
    subprocess.run([*pip, "install", *alone, "--target", packages, *folder.glob("*.whl")], check=True)
    return packages


def install_wheel(folder):
    packages = install(Path(__file__).parents[1], folder)
    env = os.environ | {"PYTHONPATH": str(packages)}
    where = [sys.executable, "-c", "import crosscam; print(crosscam.__file__)"]
    assert subprocess.check_output(where, env=env, cwd=folder, text=True).startswith(str(packages))
    return Installed(packages, env)
