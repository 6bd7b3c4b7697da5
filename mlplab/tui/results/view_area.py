"""The large panel, with a tab for each view of the run."""

from typing import TypeAlias

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Region

from mlplab.settings.schema import Settings
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.curves import Curves
from mlplab.tui.common.layout import set_layout
from mlplab.tui.common.run_view import RunView
from mlplab.tui.results import arrangement, network, pictures
from mlplab.tui.results.backprop import BackpropView
from mlplab.tui.results.confusion import ConfusionView
from mlplab.tui.results.importance import ImportanceView
from mlplab.tui.results.picture_view import PictureView
from mlplab.tui.session import Session, Watched

VIEWS: dict[str, type[RunView]] = {
    "Network": network.NetworkView,
    "Boundary": pictures.FitView,
    "Samples": pictures.Samples,
    "Curves": Curves,
    "Backprop": BackpropView,
    "Weights": pictures.WeightImages,
    "Misclassified": pictures.Misclassified,
    "Confusion": ConfusionView,
    "Importance": ImportanceView,
}
_NETWORK, _FIT, _SAMPLES, _CURVES, _BACKPROP = list(VIEWS)[:5]
# The tabs that take the focus and the room: the action that enters each, and what it is for.
_INTERACTIVE = {_NETWORK: ("inspect", "inspect"), _BACKPROP: ("backprop", "step through")}


class ViewArea(RunView):
    """The tabbed panel that holds the views in `VIEWS`. Some tabs show several at once."""

    EditSetting: TypeAlias = network.EditSetting

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.views = {
            name: kind(session) if issubclass(kind, PictureView) else kind()
            for name, kind in VIEWS.items()
        }
        self.current = self._chosen = _NETWORK
        self._laid_out: object = None
        self._hint = ""
        for name, view in self.views.items():
            view.display, view.border_title = name == self.current, name  # its title in the help

    def compose(self) -> ComposeResult:
        yield from self.views.values()

    @property
    def titles(self) -> dict[str, str]:
        """The tab title of each view that applies to the run, by its name in `VIEWS`."""
        titles = {name: view.tab_title(name) for name, view in self.views.items()}
        return {name: title for name, title in titles.items() if title and name != _SAMPLES}

    def show(self, watched: Watched) -> None:
        self.call_later(self.redraw)  # the views, on which the tabs depend, hear of it after this

    def sketch(self, settings: Settings) -> None:
        """Take the form's settings, which the views draw until a run has trained them."""
        for view in self.views.values():
            view.planned = settings
        self.redraw()
        self._redraw_views()

    def step(self) -> None:
        """Show the next tab."""
        names = list(self.titles)
        self.action_select(names[(names.index(self.current) + 1) % len(names)])

    def action_select(self, chosen: str) -> None:
        """Show a tab, by its name in `VIEWS`."""
        self._chosen = chosen
        self.redraw()

    def action_inspect(self) -> None:
        """Focus the diagram, to select its parts; or go back to the form."""
        self._enter(_NETWORK)

    def action_backprop(self) -> None:
        """Focus the steps of backpropagation; or go back to the form."""
        self._enter(_BACKPROP)

    def on_fit_view_chosen(self, chosen: pictures.FitView.Chosen) -> None:
        self.query_one(BackpropView).show_example(chosen.number, chosen.validation)
        self._enter(_BACKPROP)

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_descendant_blur(self) -> None:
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
        titles = self.titles
        self.current = self._chosen if self._chosen in titles else _NETWORK
        regions, focused = self._regions(), self.screen.focused
        inspecting = self.current in _INTERACTIVE and focused is self.views[self.current]
        if self._laid_out == (layout := (self.current, titles, regions, inspecting)):
            return
        self._laid_out = layout
        for name, view in self.views.items():
            view.display = name in regions
            if region := regions.get(name):
                view.styles.offset = region.offset
                view.styles.width, view.styles.height = region.size
        self.query_one(Curves).is_alone = self.current == _CURVES
        set_layout(self.screen, inspecting=inspecting)
        self.border_title = self._tabs(titles)
        self.call_after_refresh(self._redraw_views)
        if focused and focused.parent is self and not focused.display:
            self.call_later(self._pass_focus_on)

    def _regions(self) -> dict[str, Region]:
        """Return where each view of the current tab goes."""
        whole, diagram = self.size.region, self.query_one(network.NetworkView)
        fit = self.views[_FIT].tab_title(_FIT)
        if self.current == _FIT:
            return dict(zip((_FIT, _CURVES), arrangement.fit_tab(whole, fit == "Fit"), strict=True))
        if self.current != _NETWORK or self.screen.focused is diagram or not whole.area:
            return {self.current: whole}
        picture: arrangement.Picture = "curve" if fit == "Fit" else "plane" if fit else ""
        picture = "images" if diagram.outline.has_images else picture
        regions = arrangement.network_tab(whole, diagram.outline, picture)
        named = zip(
            (_NETWORK, _SAMPLES if picture == "images" else _FIT, _CURVES), regions, strict=True
        )
        return {name: region for name, region in named if region.area}

    def _enter(self, name: str) -> None:
        if self.views[name].has_focus:
            self.call_later(self.screen.run_action, "form")
        else:
            self.action_select(name)
            self.screen.set_focus(self.views[name])

    async def _pass_focus_on(self) -> None:
        """The view in focus has been hidden, so focus the one on show, or else the form."""
        if (view := self.views[self.current]).can_focus:
            self.screen.set_focus(view)
        else:
            await self.screen.run_action("form")

    def _redraw_views(self) -> None:
        # If something has just scrolled, Textual sends no Show or Resize to a view that appears.
        for view in self.views.values():
            if view.display:
                view.redraw()
        self._update_page_hint()

    def _update_page_hint(self) -> None:
        view = self.views[self.current]
        more = isinstance(view, PictureView) and view.has_pages
        key = key_for("view('next_page')")
        hint = f"[@click=next_page]{key} more[/]" if more else ""
        if self.current in _INTERACTIVE and not view.has_focus:
            action, words = _INTERACTIVE[self.current]
            hint = f"[@click={action}]{key_for(f'view({action!r})')} or click to {words}[/]"
        if hint != self._hint:  # setting it sends the whole panel to the terminal again
            self.border_subtitle = self._hint = hint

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
