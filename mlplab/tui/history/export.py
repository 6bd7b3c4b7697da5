"""Using a trained model from the playground: the dialogs that export it and predict with it."""

from pathlib import Path

from mlplab.export.formats import FORMATS, write_export
from mlplab.runs.run import Run
from mlplab.tui.common.picker import Picker
from mlplab.tui.history.write_file import WriteFile

_FORMATS = {  # the end of the suggested name, and what the format is
    "script": (".py", "A PyTorch script that trains the same network"),
    "safetensors": (".safetensors", "The weights, which that script's model loads"),
    "onnx": (".onnx", "The model with its preprocessing, for ONNX Runtime"),
    "csv": (".csv", "The losses and scores of each epoch"),
    "tensorboard": ("-logs", "The same, as a folder for TensorBoard"),
    "preset": (".toml", "The settings that differ from the defaults"),
}


def format_picker() -> Picker:
    """Return a dialog that asks for the format of an export."""
    return Picker("Export as", FORMATS, meanings={k: words for k, (_, words) in _FORMATS.items()})


def export_dialog(run: Run, format: str) -> WriteFile:
    """Return a dialog that exports a run to a file that the user names."""

    def write(path: Path) -> list[str]:
        paths, notes = write_export(Run(run.folder), format, path)  # a copy, for another thread
        return [f"Wrote {', '.join(map(str, paths))}.", *notes]

    return WriteFile(f"Export as {format}", f"run-{run.id}{_FORMATS[format][0]}", write)


def predict_dialog(run: Run, table: Path) -> WriteFile:
    """Return a dialog that writes a run's predictions for a table to a file that the user names."""

    def write(path: Path) -> list[str]:
        from mlplab.export.predictions import predict_file  # Arrow is slow to load
        from mlplab.views.predictions import save_predictions

        predictions = predict_file(run.folder, table)
        save_predictions(predictions, table, path, force=False)
        return [f"Wrote {path}.", *predictions.notes]

    return WriteFile(f"Predictions for {table.name}", f"{table.stem}-predictions.csv", write)
