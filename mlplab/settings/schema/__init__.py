"""Every setting, declared once, in a file for each section.

The form, `--set`, the errors and the docs derive from here.
"""

from typing import Any

from mlplab.settings.fields import Section, Traits
from mlplab.settings.schema.data import (
    COMPRESSED_SUFFIXES,
    GENERATED_SOURCES,
    IMAGE_SOURCES,
    TABLE_SUFFIXES,
    TEXT_SUFFIXES,
    DataSettings,
    names_a_table,
)
from mlplab.settings.schema.model import MAX_LAYERS, ModelSettings
from mlplab.settings.schema.optimizer import PLATEAU_EPOCHS, OptimizerSettings
from mlplab.settings.schema.train import MAX_EPOCHS, RISE_FLOOR, RISE_PATIENCE, TrainSettings

__all__ = [
    "COMPRESSED_SUFFIXES",
    "GENERATED_SOURCES",
    "IMAGE_SOURCES",
    "MAX_EPOCHS",
    "MAX_LAYERS",
    "PLATEAU_EPOCHS",
    "RISE_FLOOR",
    "RISE_PATIENCE",
    "STEERABLE",
    "TABLE_SUFFIXES",
    "TEXT_SUFFIXES",
    "TRAITS",
    "DataSettings",
    "ModelSettings",
    "OptimizerSettings",
    "Settings",
    "TrainSettings",
    "names_a_table",
]


class Settings(Section):
    """All that defines a run. Build it with `settings.edit`, which explains any mistake."""

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    train: TrainSettings = TrainSettings()

    def flat(self) -> dict[str, Any]:
        """Return every value under its dotted key, with lists as in TOML."""
        sections = self.model_dump(mode="json")
        return {
            f"{section}.{name}": value
            for section, values in sections.items()
            for name, value in values.items()
        }


TRAITS: dict[str, Traits] = {
    f"{section}.{name}": next(item for item in field.metadata if isinstance(item, Traits))
    for section, values in Settings()
    for name, field in type(values).model_fields.items()
}
STEERABLE = tuple(key for key, traits in TRAITS.items() if traits.steerable)
