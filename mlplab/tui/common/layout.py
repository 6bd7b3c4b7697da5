"""Switching the main screen between its layouts, which are classes in its style sheets."""

from typing import Any

from textual.dom import DOMNode
from textual.screen import Screen

_PANEL_DEPTH = 3  # under the screen. No rule for a layout may select a deeper widget


def set_layout(screen: Screen[Any], **layouts: bool) -> None:
    """Set classes of the screen, as `no_form=True` sets `-no-form`, and restyle only its panels.

    Textual would restyle every field of the form too, which takes several frames' time.
    """
    before = screen.classes
    for name, is_on in layouts.items():
        screen.set_class(is_on, f"-{name.replace('_', '-')}", update=False)
    if screen.classes != before:
        nodes: list[DOMNode] = [screen]
        for _ in range(_PANEL_DEPTH):
            nodes = [child for node in nodes for child in node.children]
            screen.app.stylesheet.update_nodes(nodes)
