"""The large panel, with a tab for each view of the run."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from mlplab.tui.widgets.curves import Curves
from mlplab.tui.widgets.mistakes import Mistakes
from mlplab.tui.widgets.probes import Layers
from mlplab.tui.widgets.run_view import RunView

VIEWS: dict[str, Callable[[], RunView]] = {
    "Curves": Curves,
    "Layers": Layers,
    "Errors": Mistakes,
}


class ViewArea(Container):
    def __init__(self) -> None:
        super().__init__()
        self.views = {title: make() for title, make in VIEWS.items()}
        self.action_select(next(iter(VIEWS)))

    def compose(self) -> ComposeResult:
        yield from self.views.values()

    def step(self) -> None:
        titles = list(self.views)
        self.action_select(titles[(titles.index(self.current) + 1) % len(titles)])

    def action_select(self, chosen: str) -> None:
        self.current = chosen
        tabs = []
        for title, view in self.views.items():
            view.display = title == chosen
            style = "b reverse $text-primary" if view.display else f"@click=select('{title}')"
            tabs.append(f"[{style}] {title} [/]")
        self.border_title = Content.from_markup("".join(tabs))
