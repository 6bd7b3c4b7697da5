"""What is wrong with the run, or that nothing is; and before any run, what to look for."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll

from mlplab.diagnosis.findings import Finding
from mlplab.formatting import counted
from mlplab.runs.run import Run
from mlplab.settings.presets import Preset
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.run_view import Drawing, RunView
from mlplab.tui.session import Watched
from mlplab.views.findings import SEVERITY_STYLES
from mlplab.views.lessons import lesson_parts
from mlplab.views.searches import difference, gain
from mlplab.views.summary import scores
from mlplab.views.text import STATUS_STYLES, plain

MarkedLine = tuple[Text, Text]  # a mark, and the words that hang from it

_MARKS = {"info": "i", "warning": "!", "error": "✗"}
_CRAMPED = 6  # lines. With fewer, what to do must come before why
_WATCHED_FOR = (
    "a diverging, NaN or oscillating loss, overfitting, underfitting,"
    " and vanishing or exploding gradients"
)


class _Body(Drawing):
    """The diagnosis's text, as tall as its lines are once wrapped."""

    _lines: Sequence[MarkedLine] = ()

    def write(self, lines: Sequence[MarkedLine]) -> None:
        """Show these lines."""
        if lines != self._lines:
            self._lines = lines
            self.redraw()

    def show(self, watched: Watched) -> None:
        """Do nothing, since the panel around it decides what it says."""

    def redraw(self) -> None:
        wrapped = [
            Text.assemble(Text(" ") if index or not mark else mark, " ", part)
            for mark, words in self._lines
            for index, part in enumerate(words.wrap(self.app.console, max(self.size.width - 2, 8)))
        ]
        self.paint(wrapped)
        self.styles.height = len(wrapped)


class Diagnosis(VerticalScroll, RunView):
    """The panel of findings, remedies and scores."""

    BINDINGS = [
        Binding("escape", "screen.form"),
        *(Binding(str(n), f"screen.remedy({n})") for n in range(1, 10)),
    ]
    HELP = (
        "↑ and ↓ scroll the findings, and a number applies that remedy. Escape goes back.\n\n"
        "Each finding gives the evidence from this run, its likely cause, and remedies. The root"
        " cause comes first: put that right before the rest."
    )

    def __init__(self) -> None:
        super().__init__()
        self.preset: Preset | None = None
        self._body = _Body()

    def compose(self) -> ComposeResult:
        yield self._body

    def on_mount(self) -> None:
        self.watch(self, "show_vertical_scrollbar", self._update_scroll_hint)

    def on_resize(self) -> None:
        self.redraw()

    def introduce(self, preset: Preset) -> None:
        """Show a preset's lesson."""
        self.preset = preset
        self.redraw()

    def redraw(self) -> None:
        run, findings = self.watched.run, self.watched.findings
        faults = [finding.severity for finding in findings if finding.severity != "info"]
        self.set_class("error" in faults, "-error")
        self.set_class(bool(faults), "-warning")
        count = f" · {counted(len(faults), 'problem')}" if faults else ""
        if self.border_title != f"Diagnosis{count}":  # setting it repaints the whole panel
            self.border_title = f"Diagnosis{count}"
        cramped = self.size.height < _CRAMPED
        lines_of = partial(_finding, numbers=itertools.count(1), cramped=cramped)
        blocks = [_change(self.watched.remedied, run)]
        blocks += [lines_of(one) for one in findings if one.severity != "info"]
        if run:
            blocks.append(_notices(run) + ([] if faults else _all_clear(run)) + _scores(run))
        blocks += [lines_of(one) for one in findings if one.severity == "info"]
        blocks = self._with_introduction([block for block in blocks if block])
        if not faults and not (run and run.ended and not run.epochs):
            checking = "Checked" if run and run.ended else "Each run is watched"
            blocks.append([_line("", f"{checking} for {_WATCHED_FOR}.", "dim")])
        gap = [] if cramped else [_line("", "")]
        self._body.write([line for block in blocks for line in (*gap, *block)][len(gap) :])

    def _with_introduction(self, blocks: list[list[MarkedLine]]) -> list[list[MarkedLine]]:
        """A preset's lesson leads until it has been trained, and follows from then on."""
        preset, run = self.preset, self.watched.run
        if not (preset and (parts := lesson_parts(preset))):
            return blocks
        about = [(Text("›", "bold blue"), part) for part in parts]
        if run is None or run.name != preset.name:
            return [about, *blocks]
        return [*blocks, about] if run.settings == preset.settings else blocks

    def _update_scroll_hint(self, overflowing: bool) -> None:
        self.border_subtitle = f"{key_for('diagnosis')} more" if overflowing else ""


def _line(mark: str, words: str, style: str = "") -> MarkedLine:
    return Text(mark, style), plain(words, style)


def _finding(finding: Finding, numbers: Iterator[int], cramped: bool) -> list[MarkedLine]:
    style = f"bold {SEVERITY_STYLES[finding.severity]}"
    mark, title = _line(_MARKS[finding.severity], finding.title, style)
    reasons = [_line("", finding.evidence), _line("", finding.cause, "dim")]
    if finding.symptoms:
        titles = "; ".join(symptom.title for symptom in finding.symptoms)
        reasons.append(_line("", f"Also explains: {titles}.", "dim"))
    remedies = []
    for remedy, number in zip(finding.remedies, numbers, strict=False):
        keys = key_for("remedy") if number == 1 else f"{key_for('diagnosis')} {number}"
        words = plain(remedy.title, "cyan") + Text(f"  {keys}" if number < 10 else "", "dim")
        remedies.append((Text("→", "cyan"), words))
    if cramped:
        return [(mark, title), *remedies[:1], *reasons, *remedies[1:]]
    since = (f"  from epoch {finding.epoch}", "dim")
    return [(mark, Text.assemble(title, since)), *reasons, *remedies]


def _change(before: Run | None, after: Run | None) -> list[MarkedLine]:
    if not (before and after):
        return []
    lines = [(Text("Δ", "bold green"), difference(before.settings, after.settings))]
    if after.best:
        lines.append((Text(), gain(before, after)))
    return lines


def _notices(run: Run) -> list[MarkedLine]:
    lines = [_line("i", notice, "cyan") for notice in run.notices]
    if run.ended and run.ended.message:
        lines.insert(0, _line("•", run.ended.message, STATUS_STYLES[run.status]))
    return lines


def _all_clear(run: Run) -> list[MarkedLine]:
    if not run.ended:
        return [_line("✓", "No problems so far", "green") if run.epochs else _line("…", "Watching")]
    return [_line("✓", "No problems found", "bold green")] if run.epochs else []


def _scores(run: Run) -> list[MarkedLine]:
    return [(Text(), line) for line in scores(run)] if run.ended else []
