"""The form's buttons."""

from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from mlplab.tui.common.actions import key_for


class ActionButton(Widget, can_focus=True):
    """A one-line button for an action of the main screen, which shows that action's key."""

    BINDINGS = [Binding("enter,space", "press")]
    BAR_KEYS = (("enter", "Press"),)
    FOCUS_ON_CLICK = False  # so that the field in use stays in use

    def __init__(self, action: str, words: str, help: str) -> None:
        super().__init__(id=f"{action}-button")
        self.action, self.words, self.hint = action, words, help

    def say(self, words: str) -> None:
        """Change the button's words."""
        if words != self.words:
            self.words = words
            self.refresh()

    def render(self) -> Content:
        words = f"{self.words} ({key_for(self.action)})"
        # The spaces are its own, so that reverse video covers them too.
        return Content(words.center(self.size.width) if self.action == "train" else words)

    async def action_press(self) -> None:
        """Run the action."""
        await self.run_action(f"screen.{self.action}")

    async def on_click(self) -> None:
        await self.action_press()
