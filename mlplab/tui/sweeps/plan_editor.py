"""A sweep's plan as lines to edit: one for each setting to vary, then the seeds and the draws."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.widgets import Label

from mlplab.errors import InputError
from mlplab.settings.keys import keys
from mlplab.settings.sweep_plan import Plan, SweepAxis, format_axis, parse_axis
from mlplab.tui.common.line_input import LineInput

_COUNTS = {
    "seeds": "Runs of each choice of values. Five or more tell a real difference from seed noise.",
    "draws": "Random picks from the lists and from ranges such as 1e-4..0.1; 0 for the whole grid.",
}


class PlanRow(HorizontalGroup):
    """One labelled line of the plan."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name=name)
        self.line = LineInput(text)

    def compose(self) -> ComposeResult:
        yield Label(str(self.name))
        yield self.line


class PlanEditor(VerticalGroup):
    """The lines of a sweep's plan."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.axes = {key: PlanRow(key, format_axis(axis)) for key, axis in plan.over.items()}
        self.counts = {name: PlanRow(name, str(getattr(plan, name))) for name in _COUNTS}

    def compose(self) -> ComposeResult:
        yield from (*self.axes.values(), *self.counts.values())

    def plan(self) -> Plan:
        """Return the plan as typed, or raise InputError."""
        over = {key: parse_axis(key, row.line.value) for key, row in self.axes.items()}
        return Plan(over, self._count("seeds"), self._count("draws"))

    def add(self, key: str, axis: SweepAxis) -> None:
        """Add a line for a setting to vary, and focus it."""
        self.axes[key] = row = PlanRow(key, format_axis(axis))
        self.mount(row, before=self.counts["seeds"])
        self.call_after_refresh(row.line.focus)

    def remove_focused(self) -> None:
        """Remove the focused setting's line."""
        if self._focused in self.axes:
            self.axes.pop(self._focused).remove()

    def mark(self, at_fault: str | None) -> None:
        """Mark the line of this name as wrong, and no other."""
        for name, row in (self.axes | self.counts).items():
            row.set_class(name == at_fault, "-wrong")

    def hint(self) -> str:
        """Return the help for the focused line."""
        if key := keys().get(self._focused):
            allowed = f"Usual: {key.usual}" if key.usual else f"Allowed: {key.allowed}"
            return f"{key.help} {allowed}."
        return _COUNTS.get(self._focused, "")

    @property
    def _focused(self) -> str:
        rows = (self.axes | self.counts).items()
        return next((name for name, row in rows if row.line is self.screen.focused), "")

    def _count(self, name: str) -> int:
        try:
            return int(self.counts[name].line.value)
        except ValueError:
            raise InputError(f"{name} must be a whole number.", name) from None
