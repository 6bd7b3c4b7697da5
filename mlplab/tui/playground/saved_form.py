"""Keeping the form from one start of the playground to the next."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from mlplab.errors import InputError
from mlplab.settings.presets import Preset, read_preset
from mlplab.settings.schema import Settings
from mlplab.storage import home, private_folder, write_atomically
from mlplab.tui.form.undo import Draft
from mlplab.tui.tables.recipe import RecipePreset


class _SavedForm(BaseModel):
    """The form's settings, and the preset that they came from."""

    settings: Settings
    name: str
    description: str
    path: Path | None
    course_folder: Path | None
    preset_settings: Settings
    chosen: list[str] | None  # of a `RecipePreset`


def save_form(draft: Draft) -> None:
    """Store the form. It is called on each change, since a hang-up leaves no time at the end."""
    preset = draft.preset
    with suppress(OSError, ValueError):  # a full disk, or a name that is not UTF-8
        saved = _SavedForm(
            settings=draft.settings,
            name=preset.name,
            description=preset.description,
            path=preset.path and preset.path.absolute(),
            course_folder=preset.course_folder and preset.course_folder.absolute(),
            preset_settings=preset.settings,
            chosen=sorted(preset.chosen) if isinstance(preset, RecipePreset) else None,
        )
        write_atomically(private_folder("playground") / "form", saved.model_dump_json().encode())


def saved_form() -> Draft | None:
    """Return the form as it was last left, or None if there is none or it cannot be read."""
    try:
        saved = _SavedForm.model_validate_json((home() / "playground" / "form").read_bytes())
    except (OSError, ValueError, InputError):
        return None
    preset = Preset(saved.name, saved.description, saved.preset_settings)
    if saved.chosen is not None:
        preset = RecipePreset(**vars(preset), chosen=frozenset(saved.chosen))
    if saved.path:
        with suppress(InputError):  # if the file has gone, only its lesson and sweep are lost
            preset = replace(read_preset(saved.path), course_folder=saved.course_folder)
    return Draft(preset, saved.settings)
