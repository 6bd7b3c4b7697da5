"""The top line: the preset, and how far the run is, how fast, and on what."""

from rich.text import Text

from mlplab.formatting import counted, duration, score, short_count
from mlplab.runs.events import ClassMetrics
from mlplab.runs.run import Run
from mlplab.tui.common.actions import key_for
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.session import paced_seconds
from mlplab.views.metrics import score_text
from mlplab.views.progress import preparation, seconds_left, seconds_per_epoch
from mlplab.views.summary import pause_place
from mlplab.views.text import STATUS_STYLES, bar, plain

_ROOMY = 110
_WIDE = 130  # with less, the number of epochs would push the device off the line
_NAME = 10  # cells that are kept for the preset's name


class StatusLine(Drawing):
    """The top line of the main screen."""

    preset, edited = "", False

    def show_preset(self, name: str, edited: bool) -> None:
        """Show the preset's name, marked if the form has been edited."""
        self.preset, self.edited = name, edited
        self.redraw()

    def draw(self, width: int, height: int) -> Text:
        run, roomy = self.watched.run, width >= _ROOMY
        parts = _state(run, width, self.watched.paced) + _speed(run, roomy) if run else []
        parts = parts or [_train_prompt()]
        gap = Text("   " if roomy else "  ")
        edited = Text(" (edited)" if roomy else "*", "dim") if self.edited else Text()
        room = width - _NAME - edited.cell_len
        while run and len(parts) > 2 and gap.join(parts).cell_len > room:
            parts.pop()  # the score comes before the speed
        right = gap.join(parts)
        name = plain(self.preset.replace("\n", " "), "bold")
        name.truncate(max(width - right.cell_len - edited.cell_len - 2, 8), overflow="ellipsis")
        left = Text.assemble(name, edited)
        if left.cell_len + right.cell_len + 10 <= width:
            left = Text.assemble(("mlplab  ", "bold"), left)
        return Text.assemble(left, " " * max(width - left.cell_len - right.cell_len, 1), right)


def _train_prompt() -> Text:
    return Text.assemble("Press ", (key_for("train"), "bold"), " to train")


def _state(run: Run, width: int, paced: bool) -> list[Text]:
    if run.ended:
        status = Text(run.status.capitalize(), f"bold {STATUS_STYLES[run.status]}")
        # "Computed", since a run that was slowed or paused took longer to watch.
        epochs = f"{counted(len(run.epochs), 'epoch')} " * (width >= _WIDE)
        effort = Text(f"{epochs}computed in {duration(run.seconds)}")
        return [status, *_score(run), effort] if run.epochs else [status]
    if not run.started:
        received, size, words = preparation(run)
        return [*([_bar(received / size, width)] if size else []), plain(words)]
    done, total = run.epochs_done, run.planned_epochs
    if place := pause_place(run):
        return [Text.assemble(("Paused ", "bold yellow"), place)]
    # Padded, so that the line does not shift as the numbers change.
    epoch = str(min(int(done) + 1, total)).rjust(len(str(total)))
    parts = [_bar(done / total, width), Text(f"epoch {epoch}/{total}")]
    if (left := seconds_left(run)) is not None:
        held_back = paced and left < paced_seconds(total) * (1 - done / total)
        parts.append(Text("slowed so you can watch" if held_back else f"{duration(left):>6} left"))
    return parts


def _bar(share: float, line_width: int) -> Text:
    return Text(bar(share, line_width // 10).plain)  # without its blue, which here is a class


def _score(run: Run) -> list[Text]:
    """Return the validation score with its 95% interval; or with a rare class, AUC instead."""
    best, metrics = run.headline, run.metrics
    if not (best and run.started):
        return []
    rare = run.started.data.has_rare_class
    if rare and isinstance(metrics, ClassMetrics) and metrics.auc is not None:
        precision = (score(metrics.average_precision, "average_precision"), "bold")
        auc = score_text("val", "auc", metrics.auc, None)
        return [Text.assemble(auc, ", average precision ", precision)]
    text = score_text("val", run.metric, best.val_score, None)
    if metrics and metrics.interval and run.beats_guessing:
        low, high = (score(bound, run.metric) for bound in metrics.interval)
        text.append(f" ({low} to {high})")
    return [text]


def _speed(run: Run, roomy: bool) -> list[Text]:
    if not run.started:
        return []
    parts = [run.started.device_name if roomy else run.started.device]
    if pace := seconds_per_epoch(run):
        parts.insert(0, f"{short_count(run.started.data.train_rows / pace):>6} examples/s")
    if roomy:
        parts.append(f"run {run.id}")
    return [plain(part, "dim") for part in parts]
