"""A run's settings as a PyTorch script that needs nothing from mlplab.

Whatever came from the user enters the script through `repr`, and never a comment or a docstring.
"""

import inspect
import math
import pprint
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

from mlplab.data import generated, pixels, splits
from mlplab.data.features import with_features
from mlplab.data.images import IMAGE_SETS, local_copy
from mlplab.errors import InputError
from mlplab.export.model import TrainedModel
from mlplab.settings.schema import IMAGE_SOURCES, Model
from mlplab.settings.steering import settings_at

_MODULES = {
    "relu": "nn.ReLU()",
    "leaky_relu": "nn.LeakyReLU()",
    "prelu": "nn.PReLU()",
    "sigmoid": "nn.Sigmoid()",
    "tanh": "nn.Tanh()",
    "silu": "nn.SiLU()",
    "gelu": "nn.GELU()",
    "linear": "nn.Identity()",
}


def script_files(model: TrainedModel, path: Path) -> dict[Path, bytes]:
    """The script, and a tidy copy of the table if the script could not read it as it is."""
    settings, preprocessing, data = model.settings, model.preprocessing, model.settings.data
    inputs, outputs = len(model.linear(0)[0]), len(preprocessing.classes) or 1
    files: dict[Path, bytes] = {}
    values: dict[str, Any] = dict(settings) | {
        "in_the_end": settings_at(settings, math.inf).train,  # with any epochs added afterwards
        "classes": preprocessing.classes,
        "inputs": inputs,
        "blocks": _blocks(settings.model, inputs, outputs),
        "stratified": _source(splits.stratified),
        "table": None,
        "images": None,
    }
    if data.is_table:
        from mlplab.data.tables.cells import GAPS
        from mlplab.export import plain_table, script_table  # pandas is slow to load

        table = script_table.script_table(model)
        copy = path.with_name(f"{path.stem}.tidy.parquet")
        files |= {copy: table.tidy_copy} if table.tidy_copy else {}
        readers: list[Callable[..., Any]] = [
            plain_table.read_table,
            plain_table.encode,
            plain_table.read_targets,
        ]
        readers = readers[bool(table.tidy_copy) :]
        values |= {"table": table, "copy": copy.name, "target": preprocessing.target}
        values |= {"gaps": GAPS, "functions": _source(*readers)}
    elif data.source in IMAGE_SOURCES:
        values["images"] = [str(file) for file in local_copy(data.source, data.folder) or []]
        if not values["images"]:
            name = IMAGE_SETS[data.source].torchvision_name
            raise InputError(f"The script needs the files of {name}, which are no longer here.")
        values["functions"] = _source(
            *[pixels.pixel_moves] * bool(set(data.augment) - {"noise"}),
            *[pixels.patches] * bool(settings.model.patches),
        )
    else:
        recipe = generated.RECIPES[data.source]
        needs_polar = "polar(" in inspect.getsource(recipe)
        values["functions"] = _source(
            *[generated.polar] * needs_polar, recipe, *[with_features] * bool(data.features)
        )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mlplab.export", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = repr
    templates.filters["literal"] = lambda value: pprint.pformat(value, width=90, sort_dicts=False)
    return files | {path: templates.get_template("script.py.jinja").render(values).encode()}


def _blocks(model: Model, inputs: int, outputs: int) -> list[str]:
    """One line for each layer. `weights.py` names the weights by their places here."""
    blocks = []
    for layer in model.layers:
        modules = [f"nn.Linear({inputs}, {layer.width})"]
        modules += [f"nn.BatchNorm1d({layer.width})"] * model.batch_norm
        modules += [_MODULES[layer.activation]]
        modules += [f"nn.Dropout({layer.dropout})"] * bool(layer.dropout)
        blocks.append(f"{'Residual' if layer.residual else 'nn.Sequential'}({', '.join(modules)})")
        inputs = layer.width
    return [*blocks, f"nn.Linear({inputs}, {outputs})"]


def _source(*functions: Callable[..., Any]) -> str:
    """mlplab's own functions, so that the script makes and splits the very same rows."""
    code = "\n\n".join(map(inspect.getsource, functions)).rstrip()
    code = re.sub(r"\bArray\b", "np.ndarray", code).replace("dict[str, Any]", "dict")
    code = code.replace("Sequence[str]", "list")
    return code.replace("def _", "def ").replace(": Generator", ": np.random.Generator")
