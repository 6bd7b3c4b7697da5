"""A question with a few answers, each of which does something."""

from collections.abc import Callable, Mapping

from textual.app import ComposeResult
from textual.widgets import OptionList, Static

from mlplab.tui.common.dialog import Dialog
from mlplab.views.text import plain

Answers = Mapping[str, Callable[[], object] | None]


class Question(Dialog):
    def __init__(self, heading: str, words: str, answers: Answers, id: str | None = None) -> None:
        super().__init__(heading, id)
        self.words, self.answers = words, answers

    def contents(self) -> ComposeResult:
        yield Static(plain(self.words), classes="words")
        yield OptionList(*map(plain, self.answers), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss()
        if act := list(self.answers.values())[event.option_index]:
            act()
