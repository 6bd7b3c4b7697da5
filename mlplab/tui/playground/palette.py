"""What the command palette finds: every action and every setting, by the words that people use."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.screen import Screen

from mlplab.settings.keys import keys
from mlplab.settings.schema import TRAITS
from mlplab.tui.common.actions import ACTIONS, actions_of


class _Entry(NamedTuple):
    """One line of the palette."""

    title: str
    names: str  # other words to find it by
    help: str
    run: Callable[[], Any]


class PaletteEntries(Provider):
    """The screen's own actions, then the main screen's, then the settings."""

    async def discover(self) -> Hits:
        for entry in self._entries():
            yield DiscoveryHit(Content(entry.title), entry.run, help=entry.help)

    async def search(self, query: str) -> Hits:
        for place, entry in enumerate(self._entries()):
            if score := _score(_words(query), entry):
                yield Hit(score - place / 1e5, Content(entry.title), entry.run, help=entry.help)

    def _entries(self) -> Iterator[_Entry]:
        own = {one.title: one for one in actions_of(self.screen)}
        for one in own.values():
            if one.action != "app.command_palette":
                words = f"{one.help} ({one.key_labels})".strip() if one.keys else one.help
                yield _Entry(one.title, one.short, words, partial(_run_on, self.screen, one.action))
        run = partial(_run_on_main_screen, self.screen)
        for one in ACTIONS:
            if one.title not in own:
                yield _Entry(one.title, one.short, one.help, partial(run, one.action))
        for name, key in keys().items():
            title = f"{key.label[0].upper()}{key.label[1:]} · {name}"
            words = key.help.partition(". ")[0].removesuffix(".")
            yield _Entry(title, TRAITS[name].synonyms, words, partial(run, f"setting({name!r})"))


def _score(query: list[str], entry: _Entry) -> float:
    """Return 0 unless each word of the query begins a word of the entry, and more the closer."""
    names = [*entry.title.split(" · "), *entry.names.split(",")]
    if query in map(_words, names):
        return 1.0 if query == _words(names[0]) else 0.9
    texts = (names[0], entry.title, " ".join(names), " ".join([*names, entry.help]))
    for rank, words in enumerate(map(_words, texts)):
        if all(any(word.startswith(part) for word in words) for part in query):
            return 0.8 - rank / 10 + 0.05 * bool(query and words[0].startswith(query[0]))
    return 0.0


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


async def _run_on(screen: Screen[Any], action: str) -> None:
    """Run an action on the widget that has its binding."""
    active = screen.active_bindings.values()
    owner = next((one.node for one in active if one.binding.action == action), screen)
    await screen.app.run_action(action, owner)


async def _run_on_main_screen(screen: Screen[Any], action: str) -> None:
    app = screen.app
    main = app.screen_stack[0]
    while app.screen is not main:
        await app.screen.action_dismiss()
    main.call_later(main.run_action, action)  # after their results
