"""Lessons for tests, and following a lesson as its text says, with real training."""

from typing import NamedTuple

from mlplab.lessons.goals import GoalChecker, largest_group
from mlplab.settings.edit import change
from mlplab.settings.presets import read_preset
from mlplab.settings.sweep_plan import trials
from tests.support.runs import train_stack

QUICK = """
data = { source = "xor", samples = 600 }
model.hidden = [16]
optimizer.lr = 0.05
train = { epochs = 5, device = "cpu" }
"""
HOMEWORK = f"""
lock = "data"
{QUICK}
[[step]]
text = "Press {{key:train}} to solve XOR."
goal = "accuracy >= 90%"
explanation = "A hidden layer does it."

[[step]]
text = "Now do without it."
goal = ["layers = 0", "accuracy < 85%"]
solution.model.hidden = []

[[step]]
text = "Can a line separate XOR?"
choices = ["Yes", "No"]
answer = "No"
"""


def lesson_file(folder, content, name="week1"):
    (folder / f"{name}.toml").write_text(content, encoding="utf-8")
    return read_preset(folder / f"{name}.toml")


class Followed(NamedTuple):
    """One step with a goal: the runs that its text leads to, and what they came to."""

    number: int
    runs: list
    met_before: bool  # by an earlier step's runs, or by the step's own settings with no change
    met: bool


def is_met(step, runs):
    checkers = map(GoalChecker, runs)
    return len(largest_group(one.evidence for one in checkers if one.meets(step))) >= step.seeds


def follow(preset, seed=0):
    """Yield each step that has a goal. `seed` stands for a machine whose rounding differs."""
    trained = {}

    def train(settings, sweep):
        settings = change(settings, {"train.device": "cpu", "train.seed": seed})
        if (settings, sweep) not in trained:
            points = trials(settings, preset.sweep) if sweep else []
            stacks = [point.runs for point in points] or [[settings]]
            trained[settings, sweep] = [run for stack in stacks for run in train_stack(stack)]
        return trained[settings, sweep]

    for number, step in enumerate(preset.lesson.steps, 1):
        if step.goal:
            if step.solution:
                train(step.settings, step.seeds > 1)
            met_before = is_met(step, [run for runs in trained.values() for run in runs])
            runs = train(step.solution or step.settings, step.seeds > 1)
            yield Followed(number, runs, met_before, is_met(step, runs))
