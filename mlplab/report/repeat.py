"""The command that trains a run again. It needs no preset but those that ship with mlplab."""

import json
import shlex
from typing import Any

from mlplab.runs.run import Run
from mlplab.settings.edit import change, differences, format_value, parse_value
from mlplab.settings.presets import BUILT_IN, preset_paths, read_preset
from mlplab.settings.recipe import RECIPE, TableSize, recipe
from mlplab.settings.schema import Settings


def repeat_command(run: Run) -> str:
    """Return a `mlplab run` command with all the settings of this run."""
    start, base = _starting_point(run)
    keys = set(differences(base, run.settings))
    if run.settings.data.is_table:  # the rest of the recipe depends on the table, so spell it out
        keys |= (recipe(TableSize()).keys() - RECIPE.keys()) | {"optimizer.weight_decay"}
    values = run.settings.flat().items()
    options = [
        f"--set {shlex.quote(_assignment(key, value))}" for key, value in values if key in keys
    ]
    return " \\\n  ".join([f"mlplab run {shlex.quote(start)}", *options])


def _starting_point(run: Run) -> tuple[str, Settings]:
    """The run's table, or the preset that it is named after, or else the one most like it."""
    source = run.settings.data.source
    if run.settings.data.is_table:
        return source, change(Settings(), RECIPE | {"data.source": source})
    visible = preset_paths()
    paths = {
        path.stem if visible[path.stem] == path else str(path): path
        for path in sorted(BUILT_IN.glob("*.toml"))
    }
    if run.first_name in paths and not (own := read_preset(paths[run.first_name])).sweep:
        return run.first_name, own.settings
    presets = {name: read_preset(path) for name, path in paths.items()}
    bases = {name: preset.settings for name, preset in presets.items() if not preset.sweep}
    return min(bases.items(), key=lambda base: len(differences(base[1], run.settings)))


def _assignment(key: str, value: Any) -> str:
    """A bare word, unless that would be read back as something else."""
    text = format_value(value)
    if not text.isprintable() or parse_value(key, text) != value:
        text = json.dumps(value, ensure_ascii=False)
    return f"{key}={text}"
