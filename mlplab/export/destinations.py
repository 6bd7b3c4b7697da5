"""Writing the files that a user names with -o, and never over one that a run reads."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mlplab.data.images import local_copy
from mlplab.errors import InputError
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import run_ids
from mlplab.settings.schema import IMAGE_SOURCES
from mlplab.storage import home, write_atomically

_STORAGE_FOLDERS = ("runs", "sweeps", "presets", "datasets", "tables", "workers", "rate-tests")


def write_outputs(files: Mapping[Path, bytes], force: bool, signature: bytes = b"") -> None:
    """Write the files, unless any of them is refused.

    Without `force`, a file is replaced only if it is empty, already has this content, or begins
    with `signature`, which marks an earlier output of the same kind.
    """
    for path, content in files.items():
        check_destination(path)
        if path.exists() and not force and not _is_replaceable(path, content, signature):
            raise InputError(f"{path} exists. Choose another name, or give the command --force.")
    for path, content in files.items():
        try:
            write_atomically(_real(path), content)  # through a link, not over it
        except OSError as error:  # which names the temporary file, or none
            raise OSError(error.errno, error.strerror, str(path)) from None


def check_destination(path: Path, folder: bool = False) -> None:
    """Raise InputError if no output may go to this file, or `folder`, even with --force."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise InputError(f"{path} is not a {'folder' if folder else 'file'}. Choose another name.")
    if use := _use_of(_real(path)):
        raise InputError(f"{path} is {use}. Choose another name.")


def _use_of(path: Path) -> str:
    """What mlplab needs this path for, or nothing."""
    storage = [home() / name for name in _STORAGE_FOLDERS]
    if any(path.is_relative_to(_real(folder)) for folder in storage):
        return "in mlplab's own storage"
    # Runs do not record which file their preset was.
    if path.suffix.lower() == ".toml" and path.exists():
        return "a TOML file, as presets are"
    for file, use in _data_files():
        if same_file(path, file):
            return use
    if path.is_file():  # a link can give a stored file a name outside the storage
        patterns = ("*", "*/*")
        stored = (file for folder in storage for one in patterns for file in folder.glob(one))
        if any(same_file(path, file) for file in stored):
            return "in mlplab's own storage"
    return ""


def _data_files() -> Iterator[tuple[Path, str]]:
    """The tables and image files of all the stored runs, each with words for what it is."""
    readers = {}
    for id in run_ids():
        with suppress(InputError):  # a damaged run reads nothing
            data = RunFolder.of(id).header().settings.data
            if data.is_table or data.source in IMAGE_SOURCES:
                readers[data.source, data.folder] = id
            if data.is_table and data.test_file:
                readers[data.test_file, ""] = id
    for (source, folder), id in readers.items():
        if source in IMAGE_SOURCES:
            with suppress(OSError):  # a folder that this user cannot enter
                for file in local_copy(source, folder) or []:
                    yield file, f"an image file that run {id} trained on"
        else:
            yield Path(source), f"the table that run {id} trained on"


def same_file(path: Path, other: Path) -> bool:
    """Whether both lead to one file, by any kind of link, or would if it existed."""
    try:
        return path.samefile(other)
    except OSError:
        return path == _real(other)
    except ValueError:  # a name that this system cannot encode
        return False


def _real(path: Path) -> Path:
    """With symbolic links followed. Path.resolve raises RuntimeError if they form a loop."""
    return Path(os.path.realpath(path))


def _is_replaceable(path: Path, content: bytes, signature: bytes) -> bool:
    with path.open("rb") as file:
        start = file.read(len(content) + 1)
    return start in (b"", content) or (bool(signature) and start.startswith(signature))
