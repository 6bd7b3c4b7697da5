"""The line under the form: help for the focused field, or what is wrong."""

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from mlplab.errors import InputError
from mlplab.tui.common.actions import key_for
from mlplab.tui.form.buttons import ActionButton
from mlplab.tui.form.fields import ChoiceField, TextField
from mlplab.tui.form.layers import LayerRow
from mlplab.views.text import printable

_BRIEF_LINES = 2


class Hint(Static):
    """The lines under the form."""

    uncut = ""  # a field's whole help, while only its start is on show

    def explain(self, focused: Widget | None, error: InputError | None, brief: bool) -> None:
        """Show the error if there is one, or else the focused widget's help, cut if `brief`."""
        if error:
            text = Text.assemble((f"✗ {printable(str(error))}", "bold red"))
        elif isinstance(focused, TextField | ChoiceField):
            text = _help(focused)
        elif isinstance(focused, ActionButton):
            text = Text(focused.hint)
        else:
            text = Text(((focused and focused.HELP) or "").partition("\n")[0])  # the rest is help
        wrapped, self.uncut = text.wrap(self.app.console, max(self.size.width, 1)), ""
        if brief and not error and len(wrapped) > _BRIEF_LINES:
            self.uncut = text.plain if isinstance(focused, TextField | ChoiceField) else ""
            more = Text(f"… {key_for('app.help')} more", "dim")
            wrapped[_BRIEF_LINES - 1].truncate(max(self.size.width - more.cell_len, 0))
            text = Text("\n").join(wrapped[:_BRIEF_LINES]) + more
            wrapped = text.split("\n")
        # Laying the screen out again is most of the cost of a key, and is seldom needed.
        lines = len(wrapped)
        least = int(self.styles.min_height.value) if self.styles.min_height else 1
        if text != self.content:
            self.update(text, layout=max(lines, least) != self.size.height)


def _keys(field: TextField | ChoiceField) -> str:
    """What a newcomer would not guess: that a choice is not typed, and how to cross the table."""
    words = "Enter opens the list. " if isinstance(field, ChoiceField) and field.key.choices else ""
    if isinstance(field.parent, LayerRow) and field is not field.parent.fields[-1]:
        words += "Tab: next column. "
    return words


def _help(field: TextField | ChoiceField) -> Text:
    key = field.key
    # The keys come before the help, whose end may be cut off.
    text = Text.assemble((field.context or key.name, "bold"), " ", _keys(field), key.help)
    if field.has_class("-locked"):
        text.append(" The lesson has locked it.", "bold")
    elif key.usual:
        text.append(f" Usual: {key.usual}.", "dim")
    elif key.choices and isinstance(field, TextField):
        text.append(f" Any of: {', '.join(key.choices)}.", "dim")
    return text
