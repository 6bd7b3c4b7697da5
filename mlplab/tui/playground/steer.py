"""The panel that steers a run. It takes the form's place, so that the charts stay in sight."""

from functools import partial
from typing import Any

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer

from mlplab.formatting import number
from mlplab.runs.run import Run
from mlplab.settings.edit import format_value, parse_value, planned_changes, steered
from mlplab.settings.keys import keys
from mlplab.settings.nudge import nudged, round_values
from mlplab.sweeps.store import short_key
from mlplab.tui.common.dialog import ask
from mlplab.tui.common.picker import Picker
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.common.toasts import errors_shown
from mlplab.tui.form.form import Form
from mlplab.tui.session import Session, Watched
from mlplab.views.text import plain

_DEBOUNCE_SECONDS = 0.3  # so that several presses of an arrow make one change
_STEERABLE = ("optimizer.lr", "model.dropout", "optimizer.weight_decay")
_BUTTONS = {"space": "pause", "b": "batch", "e": "epoch", "m": "more", "f": "speed"}
_FIRST_BUTTON = len(_STEERABLE) + 1  # its line


class SteerPanel(Drawing, can_focus=True):
    """The settings that can change during a run, and the keys that pause and step it."""

    BINDINGS = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("left", "step(-1)"),
        Binding("right", "step(1)"),
        Binding("enter", "list"),
        Binding("escape", "screen.form"),
        *(Binding(key, f"screen.steer('{verb}')") for key, verb in _BUTTONS.items()),
    ]
    BORDER_TITLE = " Steer "
    HELP = (
        "↑ ↓ choose a setting, ← → change it as the run trains. Enter takes any value.\n\n"
        "Each change is marked on the curves, and added to the form as train.changes, so Train"
        " repeats the run with every change at its step. Editing another field starts afresh,"
        " without them. A schedule goes on scaling the new rate. On a run that has ended, changes"
        " wait until you ask for more epochs."
    )

    class Changed(Message):
        """There are changes to `pop_changes`."""

    def __init__(self, session: Session, form: Form) -> None:
        super().__init__()
        self.session, self.form = session, form
        self._wanted: dict[str, Any] = {}  # shown until the run reports them
        self._unsent: dict[str, Any] = {}
        self._key = _STEERABLE[0]
        self._debounce: Timer | None = None

    def pop_changes(self) -> dict[str, Any]:
        """Return the changes that have not been sent to the run yet, and forget them."""
        changes, self._unsent = self._unsent, {}
        return changes

    def show(self, watched: Watched) -> None:
        before, run = self.watched.run, watched.run
        if not (before and run and before.id == run.id):
            self._wanted, self._unsent = {}, {}
        elif self._wanted and not self._unsent:
            now = run.settings_now.flat()
            if run.ended or all(now[key] == value for key, value in self._wanted.items()):
                self._wanted = {}
        super().show(watched)

    def action_move(self, by: int) -> None:
        """Choose the next or the previous setting."""
        self._key = _STEERABLE[(_STEERABLE.index(self._key) + by) % len(_STEERABLE)]
        self.redraw()

    def action_step(self, by: int) -> None:
        """Raise or lower the chosen setting to the next round value."""
        if run := self.watched.run:
            value = self._values(run)[self._key]
            level = max(value, default=0) if isinstance(value, list) else value
            if (choice := nudged(self._key, level, by)) != level:
                self._choose(run, str(choice))

    def action_list(self) -> None:
        """Ask for any value of the chosen setting."""
        if run := self.watched.run:
            key, current = self._key, _shown(self._values(run)[self._key])
            choices = [f"{value:g}" for value in round_values(key)]

            def check(text: str) -> None:
                steered(run.settings, {key: parse_value(key, text)})

            ask(self, Picker(key, choices, current, check=check), partial(self._choose, run))

    async def on_click(self, event: events.Click) -> None:
        line = offset.y if (offset := event.get_content_offset(self)) else -1
        if line in range(len(_STEERABLE)):
            self._key = _STEERABLE[line]
            self.action_list()
        elif line - _FIRST_BUTTON in range(len(_BUTTONS)):
            verb = list(_BUTTONS.values())[line - _FIRST_BUTTON]
            await self.run_action(f"screen.steer('{verb}')")

    def draw(self, width: int, height: int) -> Text:
        run = self.watched.run
        values = self._values(run) if run else {}
        lines = []
        for key in _STEERABLE:
            value = f"◂ {_shown(values[key])} ▸" if run else "–"
            on = key == self._key
            name = (f"{keys()[key].label:<15}", "bold" if on else "dim")
            lines.append(Text.assemble(name, (f" {value} ", "reverse" if on else "")))
        lines.append(Text())
        for key, words in zip((*_BUTTONS, "esc"), self._key_descriptions(run), strict=True):
            lines.append(Text.assemble((f"{key:<7}", "bold"), words))
        room = max(height - len(lines) - 2, 0)
        made = self._changes(run) if run else []
        lines += [Text(), Text("Changes", "bold"), *made[len(made) - min(room, len(made)) :]]
        if not made:
            words = "None yet. ← → make one, and Train then repeats the run with it."
            words = words if run else "Start a run, and ← → change it as it trains."
            lines += Text(words, "dim").wrap(self.app.console, max(width, 8))
        if run and run.epochs and (room := height - len(lines) - 2) > 0:
            lines += [Text(), *_latest_epochs(run, room)]
        return Text("\n").join(lines)

    def _key_descriptions(self, run: Run | None) -> list[str]:
        if run is None or run.ended:
            flow = ["train", "start paused, then a batch", "start paused, then an epoch"]
        else:
            flow = ["pause" if run.paused_at is None else "continue", "one batch", "one epoch"]
        more = f"{run.settings.train.epochs:,} more epochs" if run else "more epochs"
        speed = "full speed" if self.watched.paced else "slow down, to watch"
        return [*flow, more, speed, "back to the form"]

    def _changes(self, run: Run) -> list[Text]:
        steps = run.steps_per_epoch
        made = [
            (f"epoch {step / steps:.1f}", short_key(assignment))
            for step, assignment in planned_changes(run.settings)
        ]
        if run.ended:
            made += [("after m", f"{short_key(k)}={v}") for k, v in self._unsent.items()]
        return [Text.assemble((f"{when:<12} ", "dim"), plain(what)) for when, what in made]

    def _values(self, run: Run) -> dict[str, Any]:
        return run.settings_now.flat() | self._wanted

    def _choose(self, run: Run, text: str) -> None:
        change = {self._key: parse_value(self._key, text)}
        with errors_shown(self):
            self.session.require_steerable()
            self.form.require_unlocked(change)
            steered(run.settings, change)
            self._wanted |= change
            self._unsent |= change
            self.redraw()
            if self._debounce:
                self._debounce.stop()
            changed = partial(self.post_message, self.Changed())
            self._debounce = self.set_timer(_DEBOUNCE_SECONDS, changed)


def _latest_epochs(run: Run, count: int) -> list[Text]:
    row = "{:<7}{:>9}{:>9}{:>9}".format
    return [Text(row("Epoch", "train", "val", "rate"), "bold")] + [
        Text(row(one.epoch, number(one.train_loss), number(one.val_loss), f"{one.lr:.2g}"))
        for one in reversed(run.epochs[-count:])
    ]


def _shown(value: Any) -> str:
    return format_value(value) if isinstance(value, list) else f"{value:g}"
