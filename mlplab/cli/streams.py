"""Making the standard streams safe to use, whatever their encoding, and even if they are closed."""

import codecs
import io
import os
import sys
import unicodedata

from mlplab.errors import InputError

_STREAMS = {"stdin": "standard input", "stdout": "standard output", "stderr": "standard error"}

# Stand-ins for the symbols that mlplab draws with. Each is one cell wide, so that columns line up.
_SYMBOLS = str.maketrans("→←↑↓–—−…·•²×±≥≤‘’“”✓", "><^v---...2x~><''\"\"v")
_BY_WORD_IN_NAME = {
    "BLANK": " ",
    "BRAILLE": ".",
    " AND ": "+",
    "HORIZONTAL": "-",
    "VERTICAL": "|",
    "BOX DRAWINGS": "-",
    "EIGHTH": " ",
    "BLOCK": "#",
}
_DRAWING = range(0x2500, 0x2900)  # Unicode's lines, blocks, shapes and Braille patterns


def prepare_streams() -> None:
    """Set up this process's streams. It may restart the process, so call it first."""
    _restart_if_ascii()
    codecs.register_error("mlplab.terminal", _for_terminal)
    codecs.register_error("mlplab.pipe", _for_pipe)
    for name in _STREAMS:
        if getattr(sys, name) is None:
            # This takes the closed descriptor, which the next file opened would otherwise get.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="mlplab.terminal" if stream.isatty() else "mlplab.pipe")


def require_open(name: str) -> None:
    """Raise InputError if the process began with this stream, such as "stdout", closed."""
    if getattr(sys, f"__{name}__") is None:
        raise InputError(f"This command writes to {_STREAMS[name]}, which is closed.")


def write_bytes(content: bytes) -> None:
    """Write to standard output, untouched by its encoding."""
    require_open("stdout")
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def _restart_if_ascii() -> None:
    """Switch to UTF-8 mode, Python's own default in the C locale, which only a restart can do.

    In ASCII, a column or a file with an accent in its name could be neither named nor opened.
    """
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | {"PYTHONUTF8": "1"})


def _for_terminal(error: UnicodeError) -> tuple[str, int]:
    """Replace a character that the encoding lacks, keeping its width."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    unknown = "??" if unicodedata.east_asian_width(character) in ("W", "F") else "?"
    return _stand_in(character) or unknown, error.start + 1


def _for_pipe(error: UnicodeError) -> tuple[str, int]:
    """Replace a character that the encoding lacks, so that different names stay different."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _stand_in(character) or character.encode("unicode_escape").decode(), error.start + 1


def _stand_in(character: str) -> str:
    if ord(character) in _DRAWING:
        name = unicodedata.name(character, "")
        return next((sign for word, sign in _BY_WORD_IN_NAME.items() if word in name), "*")
    return character.translate(_SYMBOLS) if ord(character) in _SYMBOLS else ""
