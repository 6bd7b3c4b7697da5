"""What the form holds after its data is changed.

A preset's name, lesson and learning rate were meant for its own data, so they make way for plain
settings that suit the new data. What the user has edited stays.
"""

from contextlib import suppress
from typing import Any

from mlplab.errors import InputError
from mlplab.settings.edit import change, differences
from mlplab.settings.presets import Preset, table_preset
from mlplab.settings.schema import GENERATED_SOURCES, IMAGE_SOURCES, Settings
from mlplab.storage import typed_path
from mlplab.tui.tables.recipe import RecipePreset

_FOR_GENERATED = {"model.hidden": [8, 8], "optimizer.lr": 0.01}
_FOR_IMAGES = {"model.hidden": [128, 64], "train.epochs": 10}


def with_source(preset: Preset, form: Settings, source: str) -> tuple[RecipePreset, Settings]:
    """Return the preset and the settings for a form that was `preset` and is given other data."""
    kinds = (GENERATED_SOURCES, IMAGE_SOURCES)
    alike = any(source in kind and form.data.source in kind for kind in kinds)
    start = _start(preset.settings if alike else None, source)
    chosen = {*getattr(preset, "chosen", ()), *differences(preset.settings, form)}
    chosen -= {"data.source", "data.folder", "train.changes"}
    values = form.flat()
    if any(isinstance(values[key], list) for key in chosen & {"model.activation", "model.dropout"}):
        chosen.add("model.hidden")  # a value for each layer needs those layers
    if "optimizer.name" in chosen:  # a rate that suits one optimizer need not suit another
        chosen |= {"optimizer.lr", "optimizer.weight_decay"}

    def keeping(keys: set[str]) -> tuple[RecipePreset, Settings]:
        settings = change(start.settings, {key: values[key] for key in keys})
        return RecipePreset(**vars(start), chosen=frozenset(keys)), settings

    if alike:
        with suppress(InputError):  # as for a product of inputs, which sine does not have
            return keeping(chosen)
    return keeping({key for key in chosen if not key.startswith("data.")})


def _start(alike: Settings | None, source: str) -> Preset:
    """Return plain settings for a source. `alike` are those of other data of the same kind."""
    values: dict[str, Any]
    if source in IMAGE_SOURCES:  # these are all of one size, so what suits one suits the others
        values = alike.flat() | {"data.folder": "", "train.changes": []} if alike else _FOR_IMAGES
    elif source in GENERATED_SOURCES:  # keep the network, to see what it makes of another shape
        network = {k: v for k, v in alike.flat().items() if k.startswith("model.")} if alike else {}
        values = _FOR_GENERATED | network
    else:
        return table_preset(typed_path(source))
    return Preset(source, "", change(Settings(), values | {"data.source": source}))
