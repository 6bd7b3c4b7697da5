"""The line under the form: help for the focused field, or what is wrong."""

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from mlplab.errors import InputError
from mlplab.tui.form.buttons import ActionButton
from mlplab.tui.form.fields import ChoiceField, TextField
from mlplab.views.text import printable


class Hint(Static):
    """The lines under the form."""

    def explain(self, focused: Widget | None, error: InputError | None) -> None:
        """Show the error if there is one, or else the help of the focused widget."""
        if error:
            text = Text.assemble((f"✗ {printable(str(error))}", "bold red"))
        elif isinstance(focused, TextField | ChoiceField):
            text = _help(focused)
        elif isinstance(focused, ActionButton):
            text = Text(focused.hint)
        else:
            text = Text(((focused and focused.HELP) or "").partition("\n")[0])  # the rest is help
        # Laying the screen out again is most of the cost of a key, and is seldom needed.
        lines = len(text.wrap(self.app.console, max(self.size.width, 1)))
        least = int(self.styles.min_height.value) if self.styles.min_height else 1
        if text != self.content:
            self.update(text, layout=max(lines, least) != self.size.height)


def _help(field: TextField | ChoiceField) -> Text:
    key = field.key
    text = Text.assemble((field.context or key.name, "bold"), " ", key.help)
    if field.has_class("-locked"):
        text.append(" The lesson has locked it.", "bold")
    elif key.usual:
        text.append(f" Usual: {key.usual}.", "cyan")
    elif key.choices and isinstance(field, TextField):
        text.append(f" Any of: {', '.join(key.choices)}.", "cyan")
    return text
