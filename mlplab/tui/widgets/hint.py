"""The line under the form: help for the focused field, or what is wrong."""

from rich.text import Text
from textual.widget import Widget
from textual.widgets import Static

from mlplab.errors import InputError
from mlplab.tui.widgets.fields import ChoiceField, TextField
from mlplab.views.text import printable


class Hint(Static):
    def explain(self, focused: Widget | None, error: InputError | None) -> None:
        if error:
            self.update(Text.assemble((f"✗ {printable(str(error))}", "bold red")))
        elif isinstance(focused, TextField | ChoiceField):
            self.update(_help(focused))
        else:
            self.update(Text((focused and focused.HELP) or ""))


def _help(field: TextField | ChoiceField) -> Text:
    key = field.key
    text = Text.assemble((field.context or key.name, "bold"), " ", key.help)
    if key.usual:
        text.append(f" Usual: {key.usual}.", "cyan")
    elif key.choices and isinstance(field, TextField):
        text.append(f" Any of: {', '.join(key.choices)}.", "cyan")
    return text
