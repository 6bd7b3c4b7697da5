"""What the latest edit changed, and what is wrong with the run or was checked."""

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
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.run_view import Drawing, RunView
from mlplab.tui.session import Watched
from mlplab.views.findings import SEVERITY_STYLES, checks_made
from mlplab.views.searches import difference, gain
from mlplab.views.summary import scores
from mlplab.views.text import STATUS_STYLES, plain

MarkedLine = tuple[Text, Text]  # a mark, and the words that hang from it

_MARKS = {"info": "i", "warning": "!", "error": "✗"}
_REFERENCE = "reference"  # the code of the note that compares a run with a reference network
_CRAMPED = 6  # lines. With fewer, what to do must come before why
_NARROW = 60  # columns. With fewer, the evidence alone can fill the panel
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
        " cause comes first: put that right before the rest. A cause is marked tested once an"
        " experiment has confirmed it: the run was trained again with that one thing changed."
    )

    def __init__(self) -> None:
        super().__init__()
        self._body = _Body()

    def compose(self) -> ComposeResult:
        yield self._body

    def on_mount(self) -> None:
        self.watch(self, "show_vertical_scrollbar", self._update_scroll_hint)

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        run, findings = self.watched.run, self.watched.findings
        faults = [finding.severity for finding in findings if finding.severity != "info"]
        self.set_class("error" in faults, "-error")
        self.set_class(bool(faults), "-warning")
        count = f" · {counted(len(faults), 'problem')}" if faults else ""
        one_line = self.size.height == 1  # with no lower border, on which to name the key
        title = f"Diagnosis{count}" + f" · {key_for('diagnosis')} more" * one_line
        if self.border_title != title:  # setting it repaints the whole panel
            self.border_title = title
        cramped = self.size.height < _CRAMPED
        can_test = bool(run and run.ended and run.probes) and not one_line
        untested = can_test and not (self.watched.tested or self.watched.testing)
        lines_of = partial(
            _finding,
            numbers=itertools.count(1),
            cramped=cramped,
            narrow=self.size.width < _NARROW,
            untested=untested,
        )
        blocks = [_change(self.watched.previous, run, self.size.width - 2 if cramped else None)]
        if one_line:  # a fault comes first, and then the scores before and after
            blocks = [] if faults else [blocks[0][-1:]]
            self.scroll_home(animate=False)
        blocks += [lines_of(one) for one in findings if one.severity != "info"]
        if run:
            testing = [_line("…", "Testing by experiment", "dim")] if self.watched.testing else []
            verdict = [] if faults else _no_fault(run, findings)
            advice = f"Press {key_for('diagnose')} to test it against a reference network."
            offer = [_line("", advice, "dim")] if untested and not faults else []
            blocks.append(
                _notices(run) + verdict[:1] + testing + offer + verdict[1:] + _scores(run)
            )
        else:
            blocks.append([_line("", f"Each run is watched for {_WATCHED_FOR}.", "dim")])
        notes = (one for one in findings if one.severity == "info" and one.code != _REFERENCE)
        blocks = [block for block in (*blocks, *map(lines_of, notes)) if block]
        gap = [] if cramped else [_line("", "")]
        self._body.write([line for block in blocks for line in (*gap, *block)][len(gap) :])

    def _update_scroll_hint(self, overflowing: bool) -> None:
        self.border_subtitle = f"{key_for('diagnosis')} more" if overflowing else ""


def _line(mark: str, words: str, style: str = "") -> MarkedLine:
    return Text(mark, style), plain(words, style)


def _finding(
    finding: Finding, numbers: Iterator[int], cramped: bool, narrow: bool, untested: bool
) -> list[MarkedLine]:
    # A note has no colour, since the charts use its cyan for the validation set.
    style = "bold" if finding.severity == "info" else f"bold {SEVERITY_STYLES[finding.severity]}"
    mark, title = _line(_MARKS[finding.severity], finding.title, style)
    if finding.tested:
        title += Text("  tested", "dim")
    elif untested and finding.severity == "warning":
        title += Text(f"  suspected · {key_for('diagnose')} tests it", "dim")
    reasons = [_line("", finding.evidence), _line("", finding.cause, "dim")]
    if finding.symptoms:
        titles = "; ".join(symptom.title for symptom in finding.symptoms)
        reasons.append(_line("", f"Also explains: {titles}.", "dim"))
    remedies = []
    for remedy, number in zip(finding.remedies, numbers, strict=False):
        keys = key_for("remedy") if number == 1 else f"{key_for('diagnosis')} {number}"
        words = plain(remedy.title, "bold") + Text(f"  ({keys})" if number < 10 else "", "not bold")
        remedies.append((Text("→", "bold"), words))
    if not cramped:
        title += Text(f"  from epoch {finding.epoch}", "dim")
    if cramped or narrow:
        return [(mark, title), *remedies[:1], *reasons, *remedies[1:]]
    return [(mark, title), *reasons, *remedies]


def _change(before: Run | None, after: Run | None, width: int | None) -> list[MarkedLine]:
    """Return what changed and what it gained. `width` cuts the first, to leave the second room."""
    if not (before and after):
        return []
    changed = difference(before.settings, after.settings)
    if width:
        changed.truncate(max(width, 8), overflow="ellipsis")
    lines = [(Text("Δ", "bold"), changed)]
    if after.best:
        lines.append((Text(), gain(before, after)))
    return lines


def _notices(run: Run) -> list[MarkedLine]:
    lines = [_line("i", notice) for notice in run.notices]
    if run.ended and run.ended.message:
        lines.insert(0, _line("•", run.ended.message, STATUS_STYLES[run.status]))
    return lines


def _no_fault(run: Run, findings: Sequence[Finding]) -> list[MarkedLine]:
    """Return the verdict on a run with no fault. Only an experiment can earn it a tick."""
    for finding in findings:
        if finding.code == _REFERENCE:
            return [_line("✓", finding.title, "bold green"), _line("", finding.evidence)]
    if not run.ended:
        return [_line("…", "No problems so far" if run.epochs else "Watching")]
    checked = [_line("•", "No problems found by the rules"), _line("", checks_made(run), "dim")]
    return checked if run.epochs else []


def _scores(run: Run) -> list[MarkedLine]:
    return [(Text(), line) for line in scores(run)] if run.ended else []
