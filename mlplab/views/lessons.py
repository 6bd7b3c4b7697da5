"""What a preset tells the learner."""

from rich.text import Text

from mlplab.settings.presets import Preset
from mlplab.views.text import plain

OWN_CHAPTER = "Your own"  # for presets that name none


def lesson_parts(preset: Preset) -> list[Text]:
    """Return those of a preset's description, "Watch" and "Try" that it has."""
    lesson = preset.lesson
    parts = {"": preset.description, "Watch: ": lesson.watch, "Try: ": lesson.attempt}
    return [
        Text.assemble((lead, "bold blue"), plain(words)) for lead, words in parts.items() if words
    ]


def lesson_text(preset: Preset) -> Text:
    """Return a preset's lesson, with a line for each part."""
    return Text("\n").join(lesson_parts(preset))
