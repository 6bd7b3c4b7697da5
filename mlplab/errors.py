"""Mistakes that the user can mend, as opposed to faults in mlplab."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input, shown as its message alone with exit code 2. `key` is any setting at fault."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class TrainingError(Exception):
    """A run failed or was interrupted for a reason other than its input, such as a full disk."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a "Did you mean" sentence to append to a message, or "" if nothing is close."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(word.lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[close[0]]}?" if close else ""
