"""The dialog that shows a lesson's step in full, asks its question, and moves between steps."""

from collections.abc import Callable, Mapping

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from mlplab.tui.common.dialog import Dialog
from mlplab.views.text import plain

Act = Callable[[], None]


class LessonMenu(Dialog[Act]):
    """A step's words over its answers and its commands. It returns what the chosen one does."""

    BINDINGS = [
        *(Binding(str(number), f"answer({number})") for number in range(1, 10)),
        Binding("pageup", "scroll('page_up')", priority=True),
        Binding("pagedown", "scroll('page_down')", priority=True),
    ]
    AUTO_FOCUS = "OptionList"
    HELP = (
        "Choose with ↑ ↓ and Enter. If the step is a question, an answer's number chooses it too."
        " PgUp and PgDn scroll a long text."
    )

    def __init__(
        self,
        heading: str,
        words: Text | None,
        answers: Mapping[str, Act],
        commands: Mapping[str, Act],
    ) -> None:
        """With no `words` it covers only the form, so that the lesson and the pictures show."""
        super().__init__(heading)
        self.set_class(words is None, "-over-form")
        self.words, self.answers, self.commands = words, answers, commands

    def contents(self) -> ComposeResult:
        yield VerticalScroll(Static(self.words or ""), classes="words", can_focus=False)
        answers = [plain(f"{n}  {answer}", "bold") for n, answer in enumerate(self.answers, 1)]
        rule = [None] if answers else []
        yield OptionList(*answers, *rule, *map(plain, self.commands), compact=True)

    def action_answer(self, number: int) -> None:
        """Give the answer with this number."""
        if number <= len(self.answers):
            self.dismiss(list(self.answers.values())[number - 1])

    async def action_scroll(self, move: str) -> None:
        """Scroll the words, while the focus stays on the list."""
        await self.query_one(VerticalScroll).run_action(move)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss([*self.answers.values(), *self.commands.values()][event.option_index])
