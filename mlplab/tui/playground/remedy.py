"""Applying a remedy: change the form, train again, and keep the old run in view to compare."""

from functools import partial

from mlplab.diagnosis.findings import all_remedies
from mlplab.settings.edit import change
from mlplab.settings.presets import Preset
from mlplab.settings.schema import Settings
from mlplab.tui.common.question import Question
from mlplab.tui.common.toasts import problems_shown
from mlplab.tui.playground.screen import Playground


def show(playground: Playground, number: int = 1) -> None:
    watched, form = playground.session.watched, playground.form
    run, remedies = watched.run, all_remedies(watched.findings)
    if run is None or number > len(remedies):
        playground.notify("The diagnosis offers no such remedy." if run else "Train first.")
        return
    remedy = remedies[number - 1]

    def apply_to(settings: Settings) -> None:
        with problems_shown(playground):
            after = change(settings, remedy.changes)
            playground.action_form()
            if settings == run.settings and playground.preset.name != run.name:
                playground.load(Preset(run.name, "", run.settings))
            form.put(after)
            playground.compare(run, after)
            playground.action_train()

    if form.settings == run.settings:
        apply_to(run.settings)
        return
    answers = {
        "Apply it to the run's settings": partial(apply_to, run.settings),
        "Apply it on top of the form": partial(apply_to, form.settings),
        "Cancel": None,
    }
    words = f"{remedy.title}. The form has changed since this run."
    playground.app.push_screen(Question("Remedy", words, answers))
