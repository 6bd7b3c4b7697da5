"""Driving the playground with Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual._xterm_parser import XTermParser
from textual.events import Key, MouseDown, MouseUp
from textual.keys import key_to_character

from mlplab.settings.presets import Preset
from mlplab.tui.app import PlaygroundApp
from tests.support.runs import configured


def key_event(key):
    """The event for a character, or for a key by Textual's name for it."""
    if (character := key_to_character(key) or key).isprintable() and len(character) == 1:
        [event] = XTermParser().feed(character)
        return event
    return Key(key, None)


def mouse_event(kind, x, y, button=1):
    return kind(None, x, y, 0, 0, button, shift=False, meta=False, ctrl=False)


def clicks(x, y, times=1):
    """The events of a single, double or triple click."""
    return [mouse_event(kind, x, y) for _ in range(times) for kind in (MouseDown, MouseUp)]


class Player:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.form, self.session = self.app.playground.form, self.app.session

    @property
    def run(self):
        return self.session.watched.run

    @property
    def text(self):
        """What is on the screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        """Send keys together, as a terminal does, and wait until they have had their effect."""
        await self.send(*map(key_event, keys))

    async def send(self, *events):
        """Post events with no pause between them. Pilot's own methods wait after each."""
        last = Key("unbound", None)  # it leaves the queue once the rest have been handled
        last.stop()  # or it could still be bubbling up to the app when the test closes that
        for event in (*events, last):
            self.app._driver.process_message(event)
        await self.until(lambda: last.is_forwarded or self.app.return_code is not None)

    async def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            await asyncio.sleep(0.01)

    def place_of(self, words):
        """The column and line at which these words first show."""
        lines = enumerate(self.text.split("\n"))
        return next((line.index(words), y) for y, line in lines if words in line)

    async def sees(self, words):
        await self.until(lambda: words in self.text)

    async def fill(self, key, text):
        """Type over a setting's field."""
        self.app.playground.action_setting(key, 0)
        await self.send()
        await self.press("end", "ctrl+u", *text)


@asynccontextmanager
async def playground(preset="", size=(80, 24), paced=False):
    """Opened on a Preset, or on a line of assignments. No worker outlives it."""
    if isinstance(preset, str):
        preset = Preset("test", "", configured(preset))
    app = PlaygroundApp(preset)
    app.session.set_paced(paced)
    async with app.run_test(size=size, notifications=True) as pilot:
        player = Player(pilot)
        await player.until(lambda: app.session.worker)
        try:
            yield player
        finally:
            for worker in filter(None, (app.session.worker, *app.session.job_workers)):
                worker.process.kill()
                worker.process.wait()
