"""Installed away from the checkout, mlplab finds its presets and styles, and trains."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent


def pip(command, *args):
    """Offline: the dependencies and the build backend are the ones already installed."""
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", command, *offline, *args], check=True)


def built_wheel(folder):
    pip("wheel", "--wheel-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("origin", [built_wheel, git_url])
def test_an_installed_copy_trains(tmp_path, origin):
    site = tmp_path / "site"
    pip("install", "--target", site, origin(tmp_path))

    def mlplab(*args):
        command = [sys.executable, site / "bin" / "mlplab", *args, "--json"]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    assert {Path(preset["path"]).parent for preset in mlplab("presets")} == {
        site / "mlplab" / "presets"
    }
    assert list(site.glob("mlplab/tui/**/*.tcss"))
    assert mlplab("run", "xor")["val_score"] > 0.97


def test_the_manuals_python_example_runs_from_a_wheel_without_loading_torch(tmp_path):
    site = tmp_path / "site"
    pip("install", "--target", site, built_wheel(tmp_path))
    example = re.search(
        r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL
    )[1]
    checks = "import sys; print(mlplab.__file__, 'torch' in sys.modules, run.val_score > 0.95)"
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-c", example + checks]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.splitlines()[-1] == f"{site}/mlplab/__init__.py False True"
