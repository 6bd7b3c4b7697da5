"""Driving the playground with Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

from mlplab.settings.presets import Preset
from mlplab.tui.app import PlaygroundApp
from tests.support.runs import configured


class Player:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.press = pilot.press
        self.form, self.trainer = self.app.playground.form, self.app.trainer

    @property
    def run(self):
        return self.trainer.watched.run

    @property
    def text(self):
        """What is on the screen."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            await asyncio.sleep(0.03)

    async def sees(self, words):
        await self.until(lambda: words in self.text)

    async def fill(self, key, text):
        """Type over a setting's field."""
        field = next(f for f in self.form.query("TextField") if f.key.name == key)
        self.app.screen.set_focus(field)
        await self.pilot.pause()
        await self.press("end", "ctrl+u", *text)


@asynccontextmanager
async def playground(preset="", size=(80, 24), paced=False):
    """Opened on a Preset, or on a line of assignments. No worker outlives it."""
    if isinstance(preset, str):
        preset = Preset("test", "", configured(preset))
    app = PlaygroundApp(preset)
    app.trainer.set_paced(paced)
    async with app.run_test(size=size, notifications=True) as pilot:
        player = Player(pilot)
        await player.until(lambda: app.trainer.worker)
        try:
            yield player
        finally:
            for worker in filter(None, (app.trainer.worker, *app.trainer.handed_over)):
                worker.process.kill()
                worker.process.wait()
