"""Train a preset in the playground, and save the screen as docs/playground.svg.

Usage: python docs/screenshot.py [PRESET]
"""

import asyncio
import html
import os
import re
import sys
import tempfile
from pathlib import Path

from mlplab.cli.play import DEFAULT_PRESET
from mlplab.settings.presets import find_preset
from mlplab.tui.app import PlaygroundApp

SIZE = (150, 42)
CELL_WIDTH, CELL_HEIGHT, BASELINE = 12.2, 24.4, 18.5  # of Rich's SVG export
BRAILLE = re.compile("[\u2800-\u28ff]")
DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))  # column and row, by bit
TEXT = re.compile(r'<text class="([^"]+)" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)</text>')


def portable(svg: str) -> str:
    """With braille drawn as dots, and no web fonts.

    A page that embeds an SVG loads no fonts for it, and few monospace fonts have braille.
    """

    def as_dots(match: re.Match[str]) -> str:
        style, left, baseline, text = match.groups()
        if not BRAILLE.search(text):
            return match[0]
        dots, text = [], html.unescape(text)
        for place, character in enumerate(text):
            # A band's middle dots share a colour, and so a run of text, with their curve.
            pattern = 2 if character == "·" else 0
            if BRAILLE.match(character):
                pattern = ord(character) - 0x2800
            elif not (pattern or character.isspace()):
                x = float(left) + place * CELL_WIDTH
                dots.append(f'<text x="{x:.1f}" y="{baseline}">{html.escape(character)}</text>')
            for bit, (column, row) in enumerate(DOTS):
                if pattern >> bit & 1:
                    x = float(left) + (place + (column + 0.5) / 2) * CELL_WIDTH
                    y = float(baseline) - BASELINE + (row + 0.5) / 4 * CELL_HEIGHT
                    dots.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.2"/>')
        return f'<g class="{style}">{"".join(dots)}</g>'

    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", '"DejaVu Sans Mono", Menlo, Consolas,')
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    svg = svg.replace("font-size: 20px", "font-size: 20.26px")  # these fonts then fill a cell
    return TEXT.sub(as_dots, svg)


async def screenshot(preset: str) -> str:
    app = PlaygroundApp(find_preset(preset))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("f5")
        while app.session.running or app.session.experiments:
            await pilot.pause(0.2)
        await pilot.pause(2)  # for the last pictures
        run = app.session.watched.run
        if run is None or not run.epochs:
            sys.exit(f"{preset} did not train. `mlplab run {preset}` says why.")
        return portable(app.export_screenshot(simplify=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("NO_COLOR", None)
        os.environ.update(MLPLAB_HOME=home, TEXTUAL_THEME="mlplab-dark", COLORTERM="truecolor")
        svg = asyncio.run(screenshot(sys.argv[1] if sys.argv[1:] else DEFAULT_PRESET))
    Path(__file__).with_name("playground.svg").write_text(svg, encoding="utf-8")
