"""The formats that a run can be exported in. Each one's library loads only once it is asked for."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from mlplab.errors import InputError
from mlplab.runs.run import Run

FORMATS = ("script", "safetensors", "onnx", "csv", "tensorboard", "preset")
_SEVERAL_FILES = ("script", "tensorboard")
_EXTRAS = ("onnx", "tensorboard")


class Export(NamedTuple):
    """The files of an export, each with its content, and what the user should know of them."""

    files: dict[Path, bytes]
    notes: list[str]


def write_export(
    run: Run, format: str, path: Path, force: bool = False
) -> tuple[list[Path], list[str]]:
    """Write a run in one of `FORMATS`, and return the paths written, with any notes."""
    from mlplab.export.destinations import check_destination, write_outputs  # it loads NumPy

    _require_library(format)
    check_destination(path, folder=format == "tensorboard")
    if format == "tensorboard":
        from mlplab.export.metrics import write_tensorboard

        if path.exists():
            check_destination(path / run.id, folder=True)
        write_tensorboard(run, path)
        return [path / run.id], []
    files, notes = _build(run, format, path)
    write_outputs(files, force)
    return list(files), notes


def export_bytes(run: Run, format: str) -> bytes:
    """Return the content of an export that is a single file."""
    _require_library(format)
    if format in _SEVERAL_FILES:
        raise InputError(f"{format} may be several files, so -o needs a path.")
    [content] = _build(run, format, Path()).files.values()
    return content


def _require_library(format: str) -> None:
    """Raise if the format needs an optional dependency that is not installed."""
    if format in _EXTRAS and not find_spec(format):
        raise InputError(
            f"This format needs an extra. In mlplab's clone: pip install '.[{format}]'"
        )


def _build(run: Run, format: str, path: Path) -> Export:
    """Return an export to `path` without writing it, in any format but tensorboard."""
    if format == "csv":
        from mlplab.export.metrics import metrics_csv

        return Export({path: metrics_csv(run)}, [])
    if format == "preset":
        return Export({path: _preset(run)}, [])
    if format == "script":
        return _script(run, path)

    from mlplab.export.model import TrainedModel

    model = TrainedModel.load(run.folder)
    if format == "onnx":
        from mlplab.export.onnx_graph import onnx_file

        return Export({path: onnx_file(model)}, [])
    from mlplab.export.torch_module import safetensors_file

    return Export({path: safetensors_file(model)}, [])


def _preset(run: Run) -> bytes:
    """A TOML file of the settings that differ from the defaults, with any steering."""
    import tomlkit

    changed = run.settings.model_dump(mode="json", exclude_defaults=True)
    return tomlkit.dumps({"name": run.name} | changed).encode()


def _script(run: Run, path: Path) -> Export:
    from mlplab.export.model import TrainedModel, original_dataset
    from mlplab.export.script import script_files

    model, data = TrainedModel.load(run.folder), run.settings.data
    if data.is_table and not Path(data.source).exists():
        note = f"{data.source} is gone, so the script defines the model and does not train it."
        return Export(script_files(model, None, path), [note])
    return Export(script_files(model, original_dataset(run, "export"), path), [])
