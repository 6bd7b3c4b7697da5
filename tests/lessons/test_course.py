"""The built-in lessons. `python -m benchmarks.course` follows them all, with several seeds."""

import pytest
from rich.console import Console

from mlplab.settings.edit import differences
from mlplab.settings.keys import keys
from mlplab.settings.presets import BUILT_IN, lessons_in
from mlplab.settings.schema import IMAGE_SOURCES
from mlplab.tui.lessons.keys import lesson_words
from tests.support.lessons import follow

COURSE = lessons_in(BUILT_IN)
QUICK = [name for name, one in COURSE.items() if one.settings.data.source not in IMAGE_SOURCES]


@pytest.mark.parametrize("name", QUICK)
def test_each_goal_is_met_by_following_its_text_and_not_before(name):
    steps = list(follow(COURSE[name]))
    assert steps
    assert [(one.number, one.met_before, one.met) for one in steps] == [
        (one.number, False, True) for one in steps
    ]


@pytest.mark.parametrize("name", COURSE)
def test_each_text_says_all_that_its_solution_does(name):
    form = COURSE[name].settings
    assert COURSE[name].lesson.steps
    for step in COURSE[name].lesson.steps:
        if step.goal and not step.resets_form:
            assert form == step.settings, "it must start alike for those who skip or come back"
        if step.resets_form or step.solution:
            form = step.solution or step.settings
        if step.solution and not step.hides_diagnosis:  # where finding it is the task
            changes = differences(step.settings, step.solution)
            assert changes
            assert [key for key, change in changes.items() if not says(step, key, *change)] == []


def says(step, key, old, new):
    text = step.text.replace(",", " ").replace(". ", " ")
    if key == "model.hidden":
        action = "remove_layer" if len(new) < len(old) else "add_layer"
        has_layers = len(new) == len(old) or f"{{key:{action}}}" in text
        return has_layers and all(f" {width} " in text for width in set(new) - set(old))
    value = new[0] if isinstance(new, list) else "on" if new is True else new
    written = f"{value:f}".rstrip("0").rstrip(".") if isinstance(value, float) else value
    return keys()[key].label in text and f" {written} " in text


@pytest.mark.parametrize("name", COURSE)
def test_each_text_shows_whole_at_80_columns(name):
    for step in COURSE[name].lesson.steps:
        assert step.explanation
        for words in (step.text, step.explanation):
            assert len(lesson_words(words).wrap(Console(), 78)) <= 2, words
