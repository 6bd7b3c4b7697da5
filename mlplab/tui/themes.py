"""The playground's colours, and remembering the user's choice of them."""

import os
from contextlib import suppress
from dataclasses import replace

from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

from mlplab.storage import home, private_folder, write_atomically

# Keys, buttons and the focus have no hue, since each hue has a meaning in the pictures.
DARK = Theme(
    name="mlplab-dark",
    primary="#c3cad4",
    secondary="#39c5cf",
    accent="#ff9f43",
    success="#56d364",
    warning="#e3b341",
    error="#ff7b72",
    foreground="#e2e6ec",
    background="#101216",
    surface="#1b1e24",
    panel="#2a2e36",
    variables={
        "border-blurred": "#41464f",
        "block-cursor-foreground": "#101216",
        "input-selection-background": "#c3cad4",
        "input-selection-foreground": "#101216",
    },
)
LIGHT = Theme(
    name="mlplab-light",
    primary="#3d444d",
    secondary="#12747c",
    accent="#b34d00",
    success="#1a7f37",
    warning="#8f5f00",
    error="#c4202c",
    foreground="#16191d",
    background="#ffffff",
    surface="#f0f2f5",
    panel="#dde1e6",
    dark=False,
    variables={
        "border-blurred": "#b4bac2",
        "input-selection-background": "#59626d",
        "input-selection-foreground": "#ffffff",
    },
)

# Textual's own draws its borders in black, which most dark terminals hide.
TERMINAL = replace(
    BUILTIN_THEMES["ansi-dark"],
    name="mlplab-terminal",
    primary="ansi_default",
    variables=BUILTIN_THEMES["ansi-dark"].variables | {"border-blurred": "ansi_bright_black"},
)


def apply_themes(app: App[None]) -> None:
    """Register the themes, and choose the one that suits the terminal and the user."""
    for theme in (DARK, LIGHT, TERMINAL):
        app.register_theme(theme)
    app.ansi_theme_dark, app.ansi_theme_light = (
        _named_colours(DARK, blue="#58a6ff"),
        _named_colours(LIGHT, blue="#0961c8"),
    )
    # With few colours, shades of grey collapse into one, and the terminal's own read better.
    few_colours = app.no_color or app.console.color_system == "standard"
    chosen = os.environ.get("TEXTUAL_THEME") or ("" if few_colours else _saved_theme())
    default = TERMINAL.name if few_colours else DARK.name
    app.theme = chosen if chosen in app.available_themes else default


def save_theme(theme: str) -> None:
    """Store the user's choice for the next start."""
    with suppress(OSError):  # it still holds until the playground quits
        write_atomically(private_folder("playground") / "theme", theme.encode())


def _saved_theme() -> str:
    try:
        return (home() / "playground" / "theme").read_text(errors="replace").strip()
    except OSError:
        return ""


def _named_colours(theme: Theme, blue: str) -> TerminalTheme:
    """What "red" and the like mean in the text that is shared with the headless view."""
    in_ansi_order = (
        *(theme.background, theme.error, theme.success, theme.warning),
        *(blue, theme.accent, theme.secondary, theme.foreground),
    )
    colours = [Color.parse(str(colour)).rgb for colour in in_ansi_order]
    return TerminalTheme(colours[0], colours[-1], colours)
