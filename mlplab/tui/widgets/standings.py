"""The parts of the sweep screen."""

from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer

from mlplab.runs.sweep import Sweep
from mlplab.search.ranking import Standing
from mlplab.tui.widgets.run_view import Drawing
from mlplab.views.leaderboard import leaderboard, sweep_heading
from mlplab.views.sweep_charts import band_chart, heat_map, seed_strips
from mlplab.views.text import bar, plain

_CURVES = 4
_LINGER_SECONDS = 0.1  # on a row before its curve is drawn, so that a held key scrolls freely
_STRIP_WIDTH = 22  # the least in which the seeds' scores are worth drawing


class Ranking(NamedTuple):
    sweep: Sweep
    standings: list[Standing]  # best first


class SweepView(Drawing):
    ranking: Ranking | None = None

    def rank(self, ranking: Ranking) -> None:
        self.ranking = ranking
        self.redraw()

    def draw(self, width: int, height: int) -> Text:
        return self.picture(*self.ranking, width, height) if self.ranking else Text()

    def picture(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        raise NotImplementedError


class Heading(SweepView):
    def picture(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        heading, progress = sweep_heading(sweep), Text()
        if sweep.status == "running":
            progress = Text.assemble(
                bar(sweep.share_done, width // 10), f" {sweep.share_done:4.0%}"
            )
        heading.truncate(width - progress.cell_len - 1, overflow="ellipsis", pad=True)
        return Text.assemble(heading, " ", progress)


class Leaderboard(SweepView, can_focus=True):
    """Only the rows in sight are drawn, so its cost does not grow with the sweep."""

    BINDINGS = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "move(-1000000)"),
        Binding("end", "move(1000000)"),
    ]
    BORDER_TITLE = "Leaderboard"
    HELP = (
        "Each row is one choice of values, ranked by its mean score on validation data, every run"
        " at its best epoch. ± is one standard deviation over the seeds: rows that are closer than"
        " that may differ by luck alone, which the sentence under the table tests. The curves show"
        " the leaders and the highlighted row, each in a band of one standard deviation. The heat"
        " map has the first two settings, and lighter is better. ↑ and ↓ choose a row, and Enter"
        " opens its best run in the builder."
    )

    class Moved(Message):
        """The cursor is on another row."""

    cursor = 0
    _top = 0

    @property
    def highlighted(self) -> Standing | None:
        ranked = self.ranking.standings if self.ranking else []
        return ranked[self.cursor] if ranked else None

    def rank(self, ranking: Ranking) -> None:
        self.styles.height = len(ranking.standings) + 3  # with the heading and the border
        super().rank(ranking)

    def action_move(self, by: int) -> None:
        last = len(self.ranking.standings) - 1 if self.ranking else 0
        self.cursor = max(min(self.cursor + by, last), 0)
        self.redraw()
        self.post_message(self.Moved())

    def action_page(self, by: int) -> None:
        self.action_move(by * (self.size.height - 1))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self.action_move(self._top + offset.y - 1 - self.cursor)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def picture(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        room = max(height - 1, 1)
        self._top = max(min(self._top, self.cursor, len(ranked) - room), self.cursor - room + 1, 0)
        place = f"{self.cursor + 1:,} of {len(ranked):,}" if len(ranked) > room else ""
        if (self.border_subtitle or "") != place:
            self.border_subtitle = place
        in_sight = ranked[self._top : self._top + room]
        names, rows = leaderboard(sweep, in_sight, self._top + 1)
        lines = _aligned([[plain(name, "dim") for name in names], *rows], width)
        if (spare := width - lines[0].cell_len - 4) >= _STRIP_WIDTH:
            strips = zip(lines, seed_strips(in_sight, spare), strict=True)
            lines = [Text.assemble(line, "   ", strip) for line, strip in strips]
        if rows:
            line = self.cursor - self._top + 1
            lines[line] = Text(lines[line].plain, "bold reverse")
            lines[line].truncate(width, pad=True)
        return Text("\n").join(lines)


class Bands(SweepView):
    """The leaders' curves, the last of which gives way to the highlighted row's."""

    _last = _CURVES - 1
    _lingering: Timer | None = None

    def compare(self, row: int) -> None:
        if self._last != (last := max(row, _CURVES - 1)):
            self._last = last
            if self._lingering:
                self._lingering.stop()
            self._lingering = self.set_timer(_LINGER_SECONDS, self.redraw)

    def picture(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        indices = [*range(_CURVES - 1), self._last]
        places = [(index + 1, ranked[index]) for index in indices if index < len(ranked)]
        return band_chart(places, width, height)


class Heat(SweepView):
    def picture(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        return heat_map(sweep, ranked, width, height)


def _aligned(rows: list[list[Text]], width: int) -> list[Text]:
    """Where room is short the training loss goes first, then the validation loss."""
    sizes = {n: max(row[n].cell_len for row in rows) for n in range(len(rows[0]))}
    for spare in (len(sizes) - 2, len(sizes) - 3):
        if sum(sizes.values()) + 2 * len(sizes) > width:
            del sizes[spare]
    while sum(sizes.values()) + 2 * len(sizes) > width and max(sizes.values()) > 1:
        sizes[max(sizes, key=lambda column: sizes[column])] -= 1
    gap = " " * min(max((width - sum(sizes.values())) // len(sizes), 2), 3)
    lines = []
    for row in rows:
        for column, size in sizes.items():
            row[column].truncate(size, overflow="ellipsis", pad=True)
        lines.append(Text.assemble(" ", Text(gap).join(row[column] for column in sizes)))
    return lines
