"""A run's settings as a PyTorch script that needs nothing from mlplab.

Whatever came from the user enters the script through `repr`, and never a comment or a docstring.
"""

import io
import math
import pprint
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from mlplab.data.dataset import Dataset
from mlplab.data.images import local_copy
from mlplab.data.pixels import NOISE_SHARE, patches, pixel_moves
from mlplab.data.rows import Array
from mlplab.data.sources import SourceShape
from mlplab.export import torch_module
from mlplab.export.model import TrainedModel
from mlplab.model.architecture import INITIAL_INPUT_SCALE, Architecture
from mlplab.model.tasks import TASKS, TaskName
from mlplab.settings.schema import (
    IMAGE_SOURCES,
    PLATEAU_EPOCHS,
    RISE_FLOOR,
    RISE_PATIENCE,
    Settings,
)
from mlplab.settings.steering import settings_at


def script_files(model: TrainedModel, dataset: Dataset | None, path: Path) -> dict[Path, bytes]:
    """Return the script and the files that it reads from beside it, each under its path.

    With no `dataset`, the script defines the model and does not train it.
    """
    settings, preprocessing, data = model.settings, model.preprocessing, model.settings.data
    templates = _templates()
    files: dict[Path, bytes] = {}
    values = _training_values(settings, model.architecture, model.task) | {
        "classes": preprocessing.classes,
        "target": preprocessing.target,
        "metric": TASKS[model.task].metric,
        "preprocessing": torch_module.preprocessing_source(model),
        "buffers": torch_module.buffers(model),
        "log_target": preprocessing.target_scaling.log,
        "threshold": model.threshold,
        "table": None,
        "images": None,
        "data_file": None,
    }
    if dataset:
        arrays = _arrays(model, dataset)
        content, data_file = io.BytesIO(), path.with_name(f"{path.stem}.data.npz")
        np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
        files[data_file] = content.getvalue()
        values |= {"data_file": data_file.name, "arrays": arrays}
        if data.source in IMAGE_SOURCES:
            values["images"] = [str(file) for file in local_copy(data.source, data.folder) or []]
    if data.is_table:
        from mlplab.export.script_table import script_table  # pandas is slow to load

        reader = templates.get_template("read_table.py.jinja").render()
        copy = path.with_name(f"{path.stem}.tidy.parquet")
        table = script_table(model, dataset, reader)
        values |= {"table": table, "copy_name": copy.name}
        if table.tidy_copy:
            files[copy] = table.tidy_copy
    return files | {path: templates.get_template("script.py.jinja").render(values).encode()}


def training_source(settings: Settings, shape: SourceShape) -> str:
    """Return the part of the script that needs no run: the layers, the loss and the loop."""
    task: TaskName = "classification" if shape.outputs > 1 else "regression"
    values = _training_values(settings, settings.model.architecture(*shape), task) | {
        "classes": range(shape.outputs if task == "classification" else 0),
        "arrays": ["moves"] if set(settings.data.augment) - {"noise"} else [],
        "data_file": None,
    }
    return _templates().get_template("training.py.jinja").render(values)


def _training_values(
    settings: Settings, architecture: Architecture, task: TaskName
) -> dict[str, Any]:
    """What the templates for the layers and the training loop need."""
    return dict(settings) | {
        "in_the_end": settings_at(settings, math.inf).train,  # with any epochs added afterwards
        "loss": settings.train.loss_spec(task),
        "layers": map(torch_module.layer_source, architecture),
        "has_residual": any(layer.residual for layer in architecture),
        "initialization": torch_module.initialization_source(architecture),
        "initial_input_scale": INITIAL_INPUT_SCALE,
        "noise_share": NOISE_SHARE,
        "plateau_epochs": PLATEAU_EPOCHS,
        "rise_floor": RISE_FLOOR,
        "rise_patience": RISE_PATIENCE,
    }


def _arrays(model: TrainedModel, dataset: Dataset) -> dict[str, Array]:
    """What the script needs to train on the run's own rows, prepared as in the run."""
    settings, image_shape = model.settings, dataset.summary.image_shape
    named = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    sets = {name: rows for name, rows in named.items() if rows}
    arrays = torch_module.buffers(model) | {name: rows.numbers for name, rows in sets.items()}
    for number, fold in enumerate(dataset.folds if len(dataset.folds) > 1 else []):
        arrays[f"train_{number}"] = fold.train
        arrays[f"validation_{number}"] = np.arange(fold.validation.start, fold.validation.stop)
    if image_shape:
        if set(settings.data.augment) - {"noise"}:
            arrays["moves"] = pixel_moves(settings.data.augment, *image_shape)
        if settings.model.patches and settings.model.hidden:
            rng = np.random.default_rng(settings.train.seed)
            arrays["patches"] = patches(settings.model.hidden[0], *image_shape, rng)
    elif not settings.data.is_table:
        arrays["x"], arrays["y"] = dataset.in_source_order()
    return arrays


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mlplab.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = repr
    templates.filters["literal"] = lambda value: pprint.pformat(value, width=90, sort_dicts=False)
    return templates
