"""A view that a worker computes. It asks for one picture at a time, and only while it is seen."""

import time
from functools import partial
from typing import TYPE_CHECKING, cast

from rich.color_triplet import ColorTriplet
from rich.text import Text
from textual.timer import Timer

from mlplab.pictures.protocol import Blank, Content, PendingPicture, Picture, PictureRequest
from mlplab.pictures.render.pixels import Palette
from mlplab.tui.common.run_view import Drawing
from mlplab.views.text import plain

if TYPE_CHECKING:
    from mlplab.tui.app import PlaygroundApp

_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.03, 0.5  # between looks for the answer
_BYTES_A_SECOND = 48_000  # to the terminal, which leaves room for the rest of the screen
_BYTES_A_STYLE = {"full": 42, "256": 28, "16": 16, "none": 8}
_DRAWING_SHARE = 0.06  # of one core


class PictureView(Drawing):
    page = 0  # of a picture with more parts than fit
    best = False  # for a run that has ended: the best weights, rather than the last
    _subject: object = None  # the run, the wish and the size that `_picture` is for
    _moment: object = None  # how far the run had come when a picture was last asked for
    _picture: Picture | None = None
    _order: PendingPicture | None = None
    _timer: Timer | None = None  # to ask, or to look for the answer
    _rested_at = 0.0

    def wish(self, width: int, height: int, page: int) -> PictureRequest:
        raise NotImplementedError

    def depict(self, content: Content, wish: PictureRequest, width: int, height: int) -> Text:
        raise NotImplementedError

    @property
    def palette(self) -> Palette:
        app, background = self.app, self.background_colors[1]
        if app.no_color:
            return Palette("none")
        if app.console.color_system == "standard" or background.ansi is not None:
            return Palette("16")
        depth = app.console.color_system
        return Palette("256" if depth == "256" else "full", ColorTriplet(*background.rgb))

    @property
    def when(self) -> str:
        run, epoch = self.watched.run, self._picture.epoch if self._picture else 0
        if run is None:
            return "not trained yet"
        best = run.ended and run.best and run.best.epoch == epoch
        return f"{'best: ' if best else ''}epoch {epoch:,.{0 if epoch >= 10 or run.ended else 1}f}"

    def draw(self, width: int, height: int) -> Text:
        wish = self._wish()
        if not (wish and self._picture):
            return self.without_picture("Drawing…" if wish else "", width, height)
        if isinstance(self._picture.content, Blank):
            return self.without_picture(self._picture.content.reason, width, height)
        return self.depict(self._picture.content, wish, width, height)

    def without_picture(self, reason: str, width: int, height: int) -> Text:
        words = plain(reason, "dim").wrap(self.app.console, width, justify="center")
        return Text("\n").join([*[Text()] * ((height - len(words)) // 2), *words])

    @property
    def has_pages(self) -> bool:
        return self._wish() != self._wish(pages_on=1)

    def turn_page(self) -> None:
        self.page += 1
        self.redraw()

    def redraw(self) -> None:
        """Ask for a new picture, if the run has moved on since the last."""
        run, wish = self.watched.run, self._wish()
        training = run is not None and not run.ended
        if not (self.display and self.size.area) or (training and not self.screen.is_current):
            return
        if self._subject != (subject := (run and run.id, wish, self.size)):
            self._withdraw()
            self._subject, self._moment, self._picture, self._rested_at = subject, None, None, 0
            super().redraw()
        elif self._order and not (training or self._order.worker):
            self._withdraw()  # the run ended before it could answer
        if wish and not self._timer and self._moment != self._now():
            rest = max(self._rested_at - time.monotonic(), 0.001)
            self._timer = self.set_timer(rest, partial(self._ask, wish))

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._repaint))

    def on_click(self) -> None:
        self.turn_page()

    def on_hide(self) -> None:
        self._withdraw()

    def on_unmount(self) -> None:
        self._withdraw()

    def _wish(self, pages_on: int = 0) -> PictureRequest | None:
        run = self.watched.run
        if not (self.size.area and self.tab_title("any")) or (run and not run.started):
            return None
        wish = self.wish(*self.size, self.page + pages_on)
        return wish.model_copy(update={"best": self.best})

    def _now(self) -> object:
        run = self.watched.run
        return (len(run.progress), len(run.epochs), run.paused_at, run.ended) if run else ()

    def _ask(self, wish: PictureRequest) -> None:
        run, self._moment, self._timer = self.watched.run, self._now(), None
        try:
            session = cast("PlaygroundApp", self.app).session
            worker = None if run and not run.ended else session.warm()
            self._order = PendingPicture(run.folder if run else None, wish, worker)
        except OSError as error:
            self._receive(Picture(epoch=0, content=Blank(reason=f"Cannot draw: {error.strerror}.")))
        else:
            self._look(_FIRST_LOOK_SECONDS)

    def _look(self, pause: float) -> None:
        if self._order and (picture := self._order.collect()):
            self._order = self._timer = None
            self._receive(picture)
            self.redraw()
        else:
            longer = min(pause * 1.2, _LAST_LOOK_SECONDS)
            self._timer = self.set_timer(pause, partial(self._look, longer))

    def _receive(self, picture: Picture) -> None:
        if isinstance(picture.content, Blank) and self._picture:
            return  # the last sight of a network that has blown up says more than a blank
        began, before, self._picture = time.thread_time(), self._drawn, picture
        self._repaint()
        changed = (line for y, line in enumerate(self._drawn) if before[y : y + 1] != (line,))
        per_style = _BYTES_A_STYLE[self.palette.depth]
        sent = sum(per_style + len(part.text.encode()) for line in changed for part in line)
        rest = max(sent / _BYTES_A_SECOND, (time.thread_time() - began) / _DRAWING_SHARE)
        self._rested_at = time.monotonic() + rest

    def _repaint(self) -> None:
        run = self.watched.run
        if self._subject == (run and run.id, self._wish(), self.size):
            super().redraw()

    def _withdraw(self) -> None:
        if self._timer:
            self._timer.stop()
        if self._order:
            self._order.cancel()
            self._moment = None
        self._order = self._timer = None
