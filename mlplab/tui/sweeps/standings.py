"""The parts of the sweep screen."""

from typing import NamedTuple

from rich.text import Text
from textual.timer import Timer

from mlplab.sweeps.ranking import Standing
from mlplab.sweeps.store import Sweep
from mlplab.tui.common.cursor_table import CursorTable
from mlplab.tui.common.run_view import Drawing
from mlplab.views.leaderboard import leaderboard, sweep_heading
from mlplab.views.sweep_charts import band_chart, heat_map, seed_strips
from mlplab.views.text import bar, plain

_CURVES = 4
_DEBOUNCE_SECONDS = 0.1  # on a row before its curve is drawn, so that a held key scrolls freely
_STRIP_WIDTH = 22  # the least in which the seeds' scores are worth drawing


class Ranking(NamedTuple):
    """A sweep with its trials in order of score."""

    sweep: Sweep
    standings: list[Standing]  # best first


class SweepView(Drawing):
    """A part of the sweep screen that is drawn from the ranking."""

    ranking: Ranking | None = None

    def rank(self, ranking: Ranking) -> None:
        """Take a new ranking, and redraw."""
        self.ranking = ranking
        self.redraw()

    def draw(self, width: int, height: int) -> Text:
        return self.draw_ranking(*self.ranking, width, height) if self.ranking else Text()

    def draw_ranking(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        """Return the view's text for this ranking and size."""
        raise NotImplementedError


class SweepHeading(SweepView):
    """The sweep's name and progress."""

    def draw_ranking(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        heading, progress = sweep_heading(sweep), Text()
        if sweep.status == "running":
            progress = Text.assemble(
                bar(sweep.fraction_done, width // 10), f" {sweep.fraction_done:4.0%}"
            )
        heading.truncate(width - progress.cell_len - 1, overflow="ellipsis", pad=True)
        return Text.assemble(heading, " ", progress)


class Leaderboard(CursorTable, SweepView):
    """The trials, best first, with a cursor."""

    BORDER_TITLE = "Leaderboard"
    HELP = (
        "Each row is one choice of values, ranked by its mean score on validation data, every run"
        " at its best epoch. ± is one standard deviation over the seeds: rows that are closer than"
        " that may differ by luck alone, which the sentence under the table tests. The curves show"
        " the leaders and the highlighted row, each in a band of one standard deviation. The heat"
        " map has the first two settings, and lighter is better. ↑ and ↓ choose a row, and Enter"
        " opens its best run in the playground."
    )

    @property
    def count(self) -> int:
        return len(self.ranking.standings) if self.ranking else 0

    @property
    def highlighted(self) -> Standing | None:
        """The trial under the cursor."""
        return self.ranking.standings[self.cursor] if self.ranking and self.count else None

    def rank(self, ranking: Ranking) -> None:
        self.styles.height = len(ranking.standings) + 3  # with the heading and the border
        super().rank(ranking)

    def draw_ranking(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        shown = self.visible_rows(height)
        place = f"{self.cursor + 1:,} of {len(ranked):,}" if len(ranked) >= height else ""
        if (self.border_subtitle or "") != place:
            self.border_subtitle = place
        names, rows = leaderboard(sweep, ranked[shown], shown.start + 1)
        lines = _aligned([[plain(name, "dim") for name in names], *rows], width)
        if (spare := width - lines[0].cell_len - 4) >= _STRIP_WIDTH:
            strips = zip(lines, seed_strips(ranked[shown], spare), strict=True)
            lines = [Text.assemble(line, "   ", strip) for line, strip in strips]
        if rows:
            line = self.cursor - shown.start + 1
            lines[line] = Text(lines[line].plain, "bold reverse")
            lines[line].truncate(width, pad=True)
        return Text("\n").join(lines)


class BandChart(SweepView):
    """The leaders' curves, the last of which gives way to the highlighted row's."""

    _last = _CURVES - 1
    _debounce: Timer | None = None

    def compare(self, row: int) -> None:
        """Draw the curve of this row beside the leaders'."""
        if self._last != (last := max(row, _CURVES - 1)):
            self._last = last
            if self._debounce:
                self._debounce.stop()
            self._debounce = self.set_timer(_DEBOUNCE_SECONDS, self.redraw)

    def draw_ranking(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
        indices = [*range(_CURVES - 1), self._last]
        places = [(index + 1, ranked[index]) for index in indices if index < len(ranked)]
        return band_chart(places, width, height)


class HeatMap(SweepView):
    """The score by the first two settings that vary."""

    def draw_ranking(self, sweep: Sweep, ranked: list[Standing], width: int, height: int) -> Text:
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
