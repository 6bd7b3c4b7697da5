"""`export`. Heavy modules load only once it is called."""

import sys
from importlib.util import find_spec
from pathlib import Path

import click

from mlplab.cli.options import run_argument
from mlplab.cli.output import stderr
from mlplab.errors import InputError
from mlplab.home import write_atomically
from mlplab.runs.folder import RunFolder, find_run
from mlplab.runs.run import Run
from mlplab.views.text import plain

FORMATS = ("script", "safetensors", "onnx", "csv", "tensorboard")
_EXTRAS = ("onnx", "tensorboard")
_STANDARD_STREAM = Path("-")


@click.command()
@run_argument
@click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="The file to write, or - for standard output; for tensorboard, a folder.",
)
@click.option("--force", is_flag=True, help="Replace a file that is already there.")
def export(reference: str, form: str, output: Path, force: bool) -> None:
    """Write a run as a PyTorch script, as weights, or as metrics."""
    folder = find_run(reference)
    if form in _EXTRAS and not find_spec(form):
        raise InputError(f"This format needs an extra. In mlplab's clone: pip install '.[{form}]'")
    if output == _STANDARD_STREAM and form in ("script", "tensorboard"):
        raise InputError(f"{form} may be several files, so -o needs a path.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    wanted = "folder" if form == "tensorboard" else "file"
    if output.exists() and not (output.is_dir() if wanted == "folder" else output.is_file()):
        raise InputError(f"{output} is not a {wanted}, which is what {form} is written to.")
    if output.resolve() == Path(folder.header().settings.data.source).resolve():
        raise InputError(f"{output} is the table that the run trained on. Choose another name.")
    if form == "tensorboard":
        from mlplab.export.metrics import write_tensorboard

        write_tensorboard(Run(folder), output)
        stderr.print(plain(f"Wrote {output / folder.id}"), soft_wrap=True)
        return
    files = _files(folder, form, output)
    if output == _STANDARD_STREAM:
        sys.stdout.buffer.write(files[output])
        return
    for path, content in files.items():
        if path.exists() and not force and path.read_bytes() not in (b"", content):
            raise InputError(f"{path} exists. Choose another name, or add --force.")
    for path, content in files.items():
        write_atomically(path.resolve(), content)  # through a link, not over it
        stderr.print(plain(f"Wrote {path}"), soft_wrap=True)


def _files(folder: RunFolder, form: str, output: Path) -> dict[Path, bytes]:
    if form == "csv":
        from mlplab.export.metrics import metrics_csv

        return {output: metrics_csv(Run(folder))}
    from mlplab.export.model import TrainedModel

    model = TrainedModel.load(folder)
    if form == "script":
        from mlplab.export.script import script_files

        return script_files(model, output)
    if form == "onnx":
        from mlplab.export.onnx_graph import onnx_file

        return {output: onnx_file(model)}
    from mlplab.export.weights import safetensors_file

    return {output: safetensors_file(model)}
