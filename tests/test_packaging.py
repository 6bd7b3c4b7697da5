"""Installed away from the checkout, mlplab finds its presets and styles, and trains."""

import json
import os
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
