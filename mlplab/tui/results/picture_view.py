"""A view that a worker computes. It asks for one picture at a time, and only while it is seen."""

import time
from collections.abc import Callable
from functools import partial

from rich.color_triplet import ColorTriplet
from rich.text import Text
from textual import events
from textual.timer import Timer

from mlplab.pictures.protocol import Blank, Content, PendingPicture, Picture, PictureRequest
from mlplab.pictures.render.pixels import Palette
from mlplab.runs.run import Run
from mlplab.settings.schema import Settings
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.session import Session
from mlplab.views.text import plain

_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.03, 0.5  # between looks for the answer
_BYTES_A_SECOND = 44_000  # for all pictures, which leaves room for the rest of the screen
_BYTES_A_STYLE = {"full": 42, "256": 28, "16": 16, "none": 8}
_DRAWING_SHARE = 0.06  # of one core, likewise


class PictureView(Drawing):
    """A view that requests a picture from a worker, and polls for the answer."""

    WAITING = "Drawing…"
    HAS_BEST = True  # whether it can show an ended run's best weights
    page = 0  # of a picture with more parts than fit
    best = False  # for a run that has ended: the best weights, rather than the last
    _drawn_for: object = None  # the run, the request and the size that are being drawn
    _picture_of: tuple[str | None, Settings] | None = None  # the run's id, and the settings
    _asked_at: object = None  # how far the run had come when a picture was last asked for
    _picture: Picture | None = None
    _pending: PendingPicture | None = None
    _timer: Timer | None = None  # to ask, or to look for the answer
    _next_request_at = 0.0

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def make_request(self, width: int, height: int, page: int) -> PictureRequest:
        """Return what to ask the worker for, at this size and page."""
        raise NotImplementedError

    def draw_picture(
        self, content: Content, request: PictureRequest, width: int, height: int
    ) -> Text:
        """Return the worker's answer as text."""
        raise NotImplementedError

    @property
    def drawn_run(self) -> Run | None:
        """The run to draw, or None to draw the `sketch`."""
        return self.watched.run

    @property
    def sketch(self) -> Settings | None:
        """The untrained network to draw in place of a run, if the view has one."""
        return None

    @property
    def least_rest(self) -> float:
        """The seconds to wait between pictures, however little they cost."""
        return 0

    def still_serves(self, settings: Settings) -> bool:
        """Whether a picture of these settings can stay on show while another is asked for."""
        return False

    @property
    def palette(self) -> Palette:
        """The colours that this terminal and theme can show."""
        app, background = self.app, self.background_colors[1]
        if app.no_color:
            return Palette("none")
        if app.console.color_system == "standard" or background.ansi is not None:
            return Palette("16")
        depth = app.console.color_system
        return Palette("256" if depth == "256" else "full", ColorTriplet(*background.rgb))

    @property
    def when(self) -> str:
        """The epoch that the picture shows, in words."""
        run, epoch = self.drawn_run, self._picture.epoch if self._picture else 0
        if run is None:
            return "not trained yet"
        best = run.ended and run.best and run.best.epoch == epoch
        return f"{'best: ' if best else ''}epoch {epoch:,.{0 if epoch >= 10 or run.ended else 1}f}"

    def draw(self, width: int, height: int) -> Text:
        request = self._current_request()
        if not self._picture:
            return self.without_picture(self.WAITING if request else "", width, height)
        if isinstance(self._picture.content, Blank):
            return self.without_picture(self._picture.content.reason, width, height)
        request = request or self.make_request(width, height, self.page)
        return self.draw_picture(self._picture.content, request, width, height)

    def without_picture(self, reason: str, width: int, height: int) -> Text:
        """Return what to show when there is no picture: the reason, centred."""
        words = plain(reason, "dim").wrap(self.app.console, width, justify="center")
        return Text("\n").join([*[Text()] * ((height - len(words)) // 2), *words])

    @property
    def has_pages(self) -> bool:
        """Whether the picture has more parts than fit."""
        return self._current_request() != self._current_request(pages_on=1)

    def next_page(self) -> None:
        """Show the next page of the picture."""
        self.page += 1
        self.redraw()

    def redraw(self) -> None:
        """Ask for a new picture, if the run has moved on since the last."""
        run, request = self.drawn_run, self._current_request()
        training = run is not None and not run.ended
        if not (self.display and self.size.area) or (training and not self.screen.is_current):
            return
        if self._drawn_for != (subject := self._subject()):
            self._cancel()
            self._drawn_for, self._asked_at, self._next_request_at = subject, None, 0
            is_coming = request or (training and run and not run.started)
            if not (is_coming and self._picture_of and self.still_serves(self._picture_of[1])):
                self._picture = self._picture_of = None
            super().redraw()
        elif self._pending and not (training or self._pending.worker):
            self._cancel()  # the run ended before it could answer
        elif not self._picture:
            super().redraw()  # what it shows in the meantime may have changed
        if request and not self._timer and self._asked_at != self._run_position():
            rest = max(self._next_request_at - time.monotonic(), 0.001)
            self._wait(rest, partial(self._ask, request))

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._repaint))

    def on_click(self, event: events.Click) -> None:
        if self.has_pages:
            self.next_page()

    def on_hide(self) -> None:
        self._cancel()

    def on_unmount(self) -> None:
        self._cancel()

    def _current_request(self, pages_on: int = 0) -> PictureRequest | None:
        run = self.drawn_run
        if not (self.size.area and self.tab_title("any")) or (run and not run.started):
            return None
        sketch = None if run else self.sketch
        if not run and (sketch is None or sketch.data.is_table):  # a table can take long to read
            return None
        request = self.make_request(*self.size, self.page + pages_on)
        return request.model_copy(update={"best": self.best and self.HAS_BEST, "sketch": sketch})

    def _subject(self) -> object:
        run = self.drawn_run
        return run.id if run else self.sketch, self._current_request(), self.size

    def _run_position(self) -> object:
        run = self.drawn_run
        return (len(run.progress), len(run.epochs), run.paused_at, run.ended) if run else ()

    def _wait(self, seconds: float, then: Callable[[], None]) -> None:
        """Set the one timer. Textual may still call one that was stopped just as it fired."""

        def unless_replaced() -> None:
            if self._timer is timer:
                then()

        # Textual spins for ever on a negative delay, which a time that has just passed would give.
        timer = self._timer = self.set_timer(max(seconds, 0.001), unless_replaced)

    def _ask(self, request: PictureRequest) -> None:
        run, self._asked_at, self._timer = self.drawn_run, self._run_position(), None
        try:
            worker = None if run and not run.ended else self.session.warm()
            self._pending = PendingPicture(run.folder if run else None, request, worker)
        except OSError as error:
            self._receive(Picture(epoch=0, content=Blank(reason=f"Cannot draw: {error.strerror}.")))
        else:
            self._poll(_FIRST_POLL_SECONDS)

    def _poll(self, pause: float) -> None:
        if self._drawn_for != self._subject():  # it changed while the view could not be seen
            self._cancel()
            self.redraw()
        elif self._pending and (picture := self._pending.collect()):
            self._pending = self._timer = None
            self._receive(picture)
            self.redraw()
        else:
            longer = min(pause * 1.2, _LAST_POLL_SECONDS)
            self._wait(pause, partial(self._poll, longer))

    def _receive(self, picture: Picture) -> None:
        run = self.drawn_run
        settings = run.settings if run else self.sketch
        assert settings
        is_same_run = run and self._picture_of and self._picture_of[0] == run.id
        if isinstance(picture.content, Blank) and is_same_run:
            return  # the last picture of a network that diverged says more than a blank
        began, before = time.thread_time(), self._drawn
        self._picture, self._picture_of = picture, (run.id if run else None, settings)
        self._repaint()
        changed = (line for y, line in enumerate(self._drawn) if before[y : y + 1] != (line,))
        per_style = _BYTES_A_STYLE[self.palette.depth]
        sent = sum(per_style + len(part.text.encode()) for line in changed for part in line)
        rest = max(sent / _BYTES_A_SECOND, (time.thread_time() - began) / _DRAWING_SHARE)
        sharing = sum(isinstance(view, PictureView) and view.display for view in self.siblings) + 1
        self._next_request_at = time.monotonic() + max(rest * sharing, self.least_rest)

    def _repaint(self) -> None:
        if self._drawn_for == self._subject():
            super().redraw()

    def _cancel(self) -> None:
        if self._timer:
            self._timer.stop()
        if self._pending:
            self._pending.cancel()
            self._asked_at = None
        self._pending = self._timer = None
