"""Keys, clicks and pastes that arrive together, handled one at a time.

Textual sends each event to the widget that has the focus at that moment, and handles it later. In
a burst, as over SSH, the second key would go to a field that the first has left, or to a dialog
that it has closed. So each event waits here until the one before it has had its whole effect.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakKeyDictionary

from textual import events
from textual.app import App
from textual.command import CommandPalette
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import OptionList
from textual.worker import Worker

# Input waits for the Textual workers of these groups: to the end for those that change something,
# and for a while for those that read what the next key will act on.
WRITING, READING = "writing", "reading"
_MOST_READING_SECONDS = 3

_INPUT = (events.InputEvent, events.Paste, events.AppFocus, events.AppBlur)
# These come by the hundred, and one changes nothing for the next of its kind.
_CONTINUOUS = (events.MouseMove, events.MouseScrollUp, events.MouseScrollDown)
_MOST_REFRESHES = 100  # that one event waits for, so that a busy screen cannot lock the user out


def is_from_terminal(event: events.Event) -> bool:
    """Tell fresh input from other events, and from input that has bubbled back up to the app."""
    return isinstance(event, _INPUT) and not event.is_forwarded


class InputQueue:
    """The app's input, passed to `deliver` in order, each event once the app is idle."""

    def __init__(self, app: App[None], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._events: deque[events.Event] = deque()
        self._refreshed = asyncio.Event()
        self._first_seen: WeakKeyDictionary[Worker[Any], float] = WeakKeyDictionary()
        self._last_press: tuple[events.MouseDown, Screen[object]] | None = None

    def put(self, event: events.Event) -> None:
        """Add an event, and start delivering if none was waiting."""
        self._events.append(event)
        if len(self._events) == 1:
            self._app.run_worker(self._deliver_all, group="input")  # type: ignore[arg-type]

    def screen_changed(self, _: object) -> None:
        """Stop waiting for a refresh, which a screen that is closed never makes."""
        self._refreshed.set()

    async def _deliver_all(self) -> None:
        previous: events.Event | None = None
        while self._events:
            event = self._events[0]  # it stays in the queue, so that `put` starts no second worker
            if not (isinstance(event, _CONTINUOUS) and type(event) is type(previous)):
                await self._wait_until_ready_for(event)
            quitting = self._app.return_code is not None
            if not (quitting or self._is_stray_click(event) or self._pages_unseen_list(event)):
                await self._deliver(event)
            previous = self._events.popleft()

    async def _wait_until_ready_for(self, event: events.Event) -> None:
        """Wait for a whole refresh in which no widget had anything to do."""
        was_idle = self._is_idle()
        for _ in range(_MOST_REFRESHES):
            while self._awaits_worker(event):
                was_idle = False
                await asyncio.sleep(0.005)
            self._refreshed = asyncio.Event()
            self._app.call_after_refresh(self._refreshed.set)
            await self._refreshed.wait()
            idle = self._is_idle() and not self._awaits_worker(event)
            if was_idle and idle:
                return
            was_idle = idle

    def _is_idle(self) -> bool:
        return not self._app.message_queue_size and all(
            widget.is_mounted and widget.is_running and not widget.message_queue_size
            for screen in self._app.screen_stack
            for widget in (screen, *screen.walk_children(Widget))
        )

    def _awaits_worker(self, event: events.Event) -> bool:
        now, typing = time.monotonic(), isinstance(event, events.Key) and event.is_printable
        for worker in self._app.workers:
            # The palette searches in a worker, which the next letter would only start again.
            searching = isinstance(worker.node, CommandPalette) and not typing
            if worker.group == WRITING:
                return True
            if worker.group == READING or searching:
                began = self._first_seen.setdefault(worker, now)
                if now - began < _MOST_READING_SECONDS:
                    return True
        return False

    def _pages_unseen_list(self, event: events.Event) -> bool:
        """In a tiny terminal a list has no lines to page through, and Textual's would raise."""
        if not (isinstance(event, events.Key) and event.key in ("pageup", "pagedown")):
            return False
        lists = self._app.screen.query(OptionList)
        return any(one.option_count and not one.scrollable_content_region.area for one in lists)

    def _is_stray_click(self, event: events.Event) -> bool:
        """The rest of a double click is not meant for a screen that its first click brought up."""
        if not isinstance(event, events.MouseDown):
            return False
        screen = self._app.screen
        if self._last_press:
            last, last_screen = self._last_press
            soon = event.time - last.time <= self._app.CLICK_CHAIN_TIME_THRESHOLD
            if soon and event.screen_offset == last.screen_offset and screen is not last_screen:
                return True
        self._last_press = event, screen
        return False
