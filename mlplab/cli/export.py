"""`export`. Heavy modules load only once it is called."""

from importlib.util import find_spec
from pathlib import Path

import click

from mlplab.cli.options import STANDARD_STREAM, run_argument
from mlplab.cli.output import stderr
from mlplab.cli.streams import write_bytes
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder, find_run
from mlplab.runs.run import Run
from mlplab.views.text import plain

FORMATS = ("script", "safetensors", "onnx", "csv", "tensorboard")
_EXTRAS = ("onnx", "tensorboard")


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
    from mlplab.export.destinations import check_destination, write_outputs

    folder = find_run(reference)
    if form in _EXTRAS and not find_spec(form):
        raise InputError(f"This format needs an extra. In mlplab's clone: pip install '.[{form}]'")
    if output == STANDARD_STREAM:
        if form in ("script", "tensorboard"):
            raise InputError(f"{form} may be several files, so -o needs a path.")
        write_bytes(_files(folder, form, output)[output])
        return
    check_destination(output, folder=form == "tensorboard")
    if form == "tensorboard":
        from mlplab.export.metrics import write_tensorboard

        if output.exists():
            check_destination(output / folder.id, folder=True)
        write_tensorboard(Run(folder), output)
        stderr.print(plain(f"Wrote {output / folder.id}"), soft_wrap=True)
        return
    files = _files(folder, form, output)
    write_outputs(files, force)
    for path in files:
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
