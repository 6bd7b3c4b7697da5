"""Sizing the form's settings to a table that came with no preset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mlplab.settings.edit import change, differences
from mlplab.settings.presets import Preset
from mlplab.settings.recipe import TableSize, recipe
from mlplab.settings.schema import Settings


@dataclass(frozen=True)
class RecipePreset(Preset):
    """A preset made for data that came with none. A table's follows the recipe until saved."""

    chosen: frozenset[str] = frozenset()  # the keys that the user has set, which stay as they are

    def resized(self, form: Settings, sized: Mapping[str, Any]) -> tuple["RecipePreset", Settings]:
        """Return this preset and the form's settings, with the recipe but for chosen keys."""
        chosen = self.chosen | differences(self.settings, form).keys()
        # Some choices rule out parts of any recipe, as another optimizer does its weight decay.
        usual, suited = recipe(TableSize()), recipe(TableSize(), chosen)
        sized = {**sized, **{key: value for key, value in suited.items() if value != usual[key]}}
        changes = {key: value for key, value in sized.items() if key not in chosen}
        preset = replace(self, settings=change(self.settings, changes), chosen=frozenset(chosen))
        return preset, change(form, changes)


def recipe_basis(settings: Settings) -> object:
    """Return the data settings that a table's recipe depends on."""
    data = settings.data
    return data.source, data.sheet, data.target, data.task, data.ignore, data.keep, data.categories
