"""The real program in a pseudo-terminal, with an emulator that keeps its screen."""

import os
import re
import time
from contextlib import suppress

import pexpect
import psutil
import pyte

from tests.support.commands import MLPLAB

KEYS = {
    "f2": "\x1bOQ",
    "f3": "\x1bOR",
    "f5": "\x1b[15~",
    "f6": "\x1b[17~",
    "f9": "\x1b[20~",
    "f10": "\x1b[21~",
    "up": "\x1b[A",
    "ctrl+g": "\x07",
    "f12": "\x1b[24~",
    "down": "\x1b[B",
    "enter": "\r",
    "ctrl+q": "\x11",
}


class Terminal:
    """Use as a context manager, which ends the program if it is still there."""

    def __init__(self, *args, size=(80, 24), program=MLPLAB, **environment):
        columns, lines = size
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        environment = {**inherited, "TERM": "xterm-256color", **environment}
        self.screen = pyte.Screen(columns, lines)
        self.stream = pyte.ByteStream(self.screen)
        self.output = b""  # every byte so far
        command = [*program, *map(str, args)]
        self.child = pexpect.spawn(
            command[0], command[1:], env=environment, dimensions=(lines, columns)
        )
        self.child.delaybeforesend = None
        self.process = psutil.Process(self.child.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def has_curve(self):
        """Whether there is braille to the right of a chart's axis. The diagram has braille too."""
        lines = self.screen.display
        axes = {tick.end() - 1 for line in lines for tick in re.finditer("[0-9%]┤", line)}
        return any(re.match("[┤│][^│]*[\u2801-\u28ff]", line[x:]) for line in lines for x in axes)

    def press(self, *keys):
        self.child.send("".join(KEYS.get(key, key) for key in keys))

    def read(self, seconds=0.02):
        fresh = self.take(seconds)
        self.output += fresh
        self.stream.feed(fresh)

    def take(self, seconds=0.02):
        """What the program has written, waiting up to this long for the first of it."""
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            return self.child.read_nonblocking(1 << 20, seconds)
        return b""

    def wait_until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert not self.child.flag_eof, f"the program ended on this screen:\n{self.text}"
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            self.read()

    def wait_for(self, words):
        self.wait_until(lambda: words in self.text)

    def wait_for_exit(self):
        """The exit code, or the negated signal."""
        self.wait_until(lambda: self.child.flag_eof)
        self.child.wait()
        return -self.child.signalstatus if self.child.signalstatus else self.child.exitstatus

    def hang_up(self):
        """Close the terminal's side, as a dropped connection does, and send no signal of ours."""
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), self.child.child_fd)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
