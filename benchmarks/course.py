"""Follows the built-in lessons with several seeds, and prints what each goal measured.

    python -m benchmarks.course [--seeds N] [--images] [LESSON]...

A lesson's own seed is fixed, but rounding differs between machines and can grow as a network
trains. A goal that every seed meets has room for that.
"""

import os
import tempfile

import click

from mlplab.formatting import figure
from mlplab.lessons.goals import GoalChecker
from mlplab.settings.presets import BUILT_IN, lessons_in
from mlplab.settings.schema import IMAGE_SOURCES
from mlplab.views.lessons import condition_words
from tests.support.lessons import follow


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seeds", default=5, help="How many seeds to follow each lesson with.")
@click.option("--images", is_flag=True, help="Include the lessons on images, which take minutes.")
def main(names, seeds, images):
    sound = tried = 0
    for name, preset in lessons_in(BUILT_IN).items():
        is_quick = preset.settings.data.source not in IMAGE_SOURCES
        if name in names if names else is_quick or images:
            with tempfile.TemporaryDirectory() as os.environ["MLPLAB_HOME"]:
                for outcomes in zip(*(follow(preset, 100 * n) for n in range(seeds)), strict=True):
                    good = sum(one.met and not one.met_before for one in outcomes)
                    sound, tried = sound + good, tried + seeds
                    step = preset.lesson.steps[outcomes[0].number - 1]
                    found = "; ".join(_found(condition, outcomes) for condition in step.goal)
                    click.echo(f"{name} step {outcomes[0].number}: {good}/{seeds}  {found}")
    click.echo(f"Met by following the text, and not before: {sound} of {tried}")
    raise SystemExit(sound < tried)


def _found(condition, outcomes):
    values = [GoalChecker(run).check(condition).found for one in outcomes for run in one.runs]
    if all(isinstance(value, float) for value in values):
        return f"{condition_words(condition)} ({figure(min(values))} to {figure(max(values))})"
    return f"{condition_words(condition)} ({', '.join(dict.fromkeys(map(str, values)))})"


if __name__ == "__main__":
    main()
