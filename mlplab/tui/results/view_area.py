"""The large panel, with a tab for each view of the run."""

from textual.app import ComposeResult
from textual.content import Content

from mlplab.pictures.render.fit import natural_width
from mlplab.settings.schema import DataSettings
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.run_view import RunView
from mlplab.tui.results import pictures
from mlplab.tui.results.confusion import ConfusionView
from mlplab.tui.results.importance import ImportanceView
from mlplab.tui.results.picture_view import PictureView
from mlplab.tui.results.probes import LayerProbes
from mlplab.tui.session import Session, Watched

VIEWS: dict[str, type[RunView]] = {
    "Boundary": pictures.FitView,
    "Curves": Curves,
    "Units": pictures.Units,
    "Weights": pictures.WeightImages,
    "Misclassified": pictures.Misclassified,
    "Health": pictures.Health,
    "Activations": pictures.Activations,
    "Layers": LayerProbes,
    "Confusion": ConfusionView,
    "Importance": ImportanceView,
}
_FIT, _CURVES = "Boundary", "Curves"
_SIDE_BY_SIDE = 72  # from this width on, the fit is shown beside the curves
_GAP = 2


class ViewArea(RunView):
    """The tabbed panel that holds the views in `VIEWS`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.views = {
            name: kind(session) if issubclass(kind, PictureView) else kind()
            for name, kind in VIEWS.items()
        }
        self.current, self._chosen = _CURVES, ""
        self._laid_out: object = None
        for name, view in self.views.items():
            view.display, view.border_title = name == self.current, name  # its title in the help

    def compose(self) -> ComposeResult:
        yield from self.views.values()

    @property
    def titles(self) -> dict[str, str]:
        """The tab title of each view that applies to the run, by its name in `VIEWS`."""
        titles = {name: view.tab_title(name) for name, view in self.views.items()}
        names = sorted(titles, key=lambda name: name != _CURVES) if self._is_wide else titles
        return {name: title for name in names if (title := titles[name])}

    def show(self, watched: Watched) -> None:
        self.call_later(self.redraw)  # the views, on which the tabs depend, hear of it after this

    def sketch(self, data: DataSettings) -> None:
        """Draw the form's generated set while there is no run."""
        fit = self.query_one(pictures.FitView)
        fit.sketch = data
        self.redraw()
        fit.redraw()

    def step(self) -> None:
        """Show the next tab."""
        names = list(self.titles)
        self.action_select(names[(names.index(self.current) + 1) % len(names)])

    def action_select(self, chosen: str) -> None:
        """Show a tab, by its name in `VIEWS`."""
        self._chosen = chosen
        self.redraw()

    def action_next_page(self) -> None:
        """Show the next page of the current picture."""
        if isinstance(view := self.views[self.current], PictureView):
            view.next_page()

    def action_best(self) -> None:
        """Switch the pictures between the best and the last weights."""
        for view in self.query(PictureView):
            view.best = not view.best
            view.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        fit, titles = self.query_one(pictures.FitView), self.titles
        usual = _FIT if fit.is_generated and not self._is_wide else _CURVES
        self.current = self._chosen if self._chosen in titles else usual
        if self._laid_out == (layout := (self.current, titles, self.size)):
            return
        self._laid_out = layout
        paired = self.current == _CURVES and _FIT in titles and self._is_wide
        for name, view in self.views.items():
            view.display = name == self.current or (paired and view is fit)
        width, height = self.size
        fit.styles.width = min(max(natural_width(height), 36), width // 2) if paired else None
        fit.styles.margin = (0, _GAP if paired else 0, 0, 0)
        pictured = _FIT in titles or isinstance(self.views[self.current], PictureView)
        self.screen.set_class(pictured, "-pictured")
        self.border_title = self._tabs(titles)
        self.call_after_refresh(self._after_layout)

    @property
    def _is_wide(self) -> bool:
        return self.size.width >= _SIDE_BY_SIDE

    def _after_layout(self) -> None:
        # If something has just scrolled, Textual sends no Show or Resize to a view that appears.
        for view in self.views.values():
            if view.display:
                view.redraw()
        self._update_page_hint()

    def _update_page_hint(self) -> None:
        view = self.views[self.current]
        more = isinstance(view, PictureView) and view.has_pages
        key = key_for("view('next_page')")
        self.border_subtitle = f"[@click=next_page]{key} more[/]" if more else ""

    def _tabs(self, titles: dict[str, str]) -> Content:
        """Return as many tabs as fit, with the current one and the next among them."""
        names, room = list(titles), self.size.width - 2
        here = names.index(self.current)

        def length(first: int, end: int) -> int:
            arrows = (first > 0) + (end < len(names))
            return sum(len(titles[name]) + 2 for name in names[first:end]) + arrows

        first, end = 0, len(names)
        while length(first, end) > room and end - first > 1:
            first, end = (first, end - 1) if end > here + 2 or first == here else (first + 1, end)
        tabs = [f"[@click=select('{names[first - 1]}')]‹[/]"] if first else []
        for name in names[first:end]:
            style = (
                "b reverse $text-primary" if name == self.current else f"@click=select('{name}')"
            )
            tabs.append(f"[{style}] {titles[name]} [/]")
        tabs += [f"[@click=select('{name}')]›[/]" for name in names[end:][:1]]
        return Content.from_markup("".join(tabs))
