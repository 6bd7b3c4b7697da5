"""The bytes of a text file, compressed or not, within the limit on a table's size."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from mlplab.data.memory import free_memory, require_memory
from mlplab.data.tables.cells import quoted
from mlplab.errors import InputError

MAX_BYTES = 2_000_000_000  # unpacked; Arrow counts a column's text in 31 bits
_MEMORY_PER_BYTE = 6  # at the peak, from reading to the first step of training
_CHUNK_BYTES = 1 << 24
# What people take for tables, but is not text. Any other suffix, or none, may well be.
_OTHER_FORMATS = (
    ".npy .npz .xls .xlsx .xlsm .xlsb .ods .numbers .parquet .feather .arrow .json .jsonl .xml"
    " .pkl .pickle .h5 .hdf5 .mat .sav .dta .rds .db .sqlite .tar .tgz .7z .rar .pdf"
)


def unpacked_bytes(path: Path) -> bytes:
    """The file's content. A pipe or an archive does not tell its size, so that is counted."""
    opener = _OPENERS.get(path.suffix.lower())
    _require_text(path, path.stem if opener else path.name)
    chunks, size, free = [], 0, free_memory()
    with opener(path) if opener else path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            size += len(chunk)
            require_room(path, size, free)
            chunks.append(chunk)
    return b"".join(chunks)


def require_room(path: Path, size: int, free: int | None = None) -> None:
    """Refuse a table of this many bytes if it is past the limit, or would not fit in memory."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds at least {size / 1e9:,.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f}"
            " GB. Use a sample of its rows.",
            "data.source",
        )
    free = free_memory() if free is None else free
    require_memory(size * _MEMORY_PER_BYTE, free, str(path), "data.source")


def _require_text(path: Path, name: str) -> None:
    if (suffix := Path(name).suffix.lower()) in _OTHER_FORMATS.split():
        packed = "" if name == path.name else "compressed "
        raise InputError(
            f"{path}: mlplab does not read {packed}{suffix} files. It reads CSV text, which may be"
            " compressed, and .xlsx, .parquet and .npz files.",
            "data.source",
        )


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")  # from macOS
        ]
        if len(members) != 1:
            raise InputError(
                f"{path} should hold one table, but holds {len(members):,} files:"
                f" {quoted([member.filename for member in members], 10)}. Unpack the one to use.",
                "data.source",
            )
        _require_text(path, members[0].filename)
        require_room(path, members[0].file_size)
        try:
            return archive.open(members[0])
        except RuntimeError as error:  # a password, or a method that zipfile lacks
            raise zipfile.BadZipFile("it is encrypted, or packed by an unusual method") from error


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
    ".zip": _only_member,
}
