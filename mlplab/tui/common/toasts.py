"""Telling the user something in passing."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.notifications import SeverityLevel
from textual.widget import Widget

from mlplab.errors import InputError
from mlplab.formatting import describe_os_error
from mlplab.views.text import printable


def toast(widget: Widget, words: str, severity: SeverityLevel = "information") -> None:
    """Show a notification. Its words may hold a user's text, so they are not read as markup."""
    widget.app.notify(printable(words), severity=severity, markup=False)


def error_message(error: InputError | OSError) -> str:
    """Return an error in words for the user."""
    return describe_os_error(error) if isinstance(error, OSError) else str(error)


@contextmanager
def errors_shown(widget: Widget) -> Iterator[None]:
    """Show an InputError or OSError from the block as a notification, instead of raising it."""
    try:
        yield
    except (InputError, OSError) as error:
        widget.app.clear_notifications()  # or a held key would pile them up
        toast(widget, error_message(error), "error")
