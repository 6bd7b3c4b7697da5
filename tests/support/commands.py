"""Calling `mlplab`, as a process of its own or in this one."""

import json
import subprocess
import sys

from click.testing import CliRunner

from mlplab.cli.main import main

MLPLAB = [sys.executable, "-m", "mlplab"]


def mlplab(*args):
    """In this process, which is quicker. Its workers are real."""
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


def mlplab_json(*args):
    def reject(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(mlplab(*args, "--json").stdout, parse_constant=reject)


def spawn(*args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*MLPLAB, *map(str, args)], text=True, **pipes)


def exported(run, form, path):
    result = mlplab("export", run.id, "--format", form, "-o", path)
    assert result.exit_code == 0, result.stderr
    return str(path)
