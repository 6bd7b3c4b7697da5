"""The files of one run."""

import fcntl
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from mlplab.errors import InputError
from mlplab.runs import journal, labels
from mlplab.runs.commands import Command
from mlplab.runs.events import Event
from mlplab.runs.locks import flock
from mlplab.runs.migrations import FORMAT, migrate_header
from mlplab.runs.staging import staged
from mlplab.settings.schema import Settings
from mlplab.storage import home, write_atomically


class Header(BaseModel):
    """What was asked for, written once when the run is made."""

    format: int = FORMAT
    name: str
    created: datetime
    settings: Settings


@dataclass(frozen=True)
class RunFolder:
    """The folder that stores one run, with the paths of its files."""

    path: Path

    @classmethod
    def create(
        cls, settings: Settings, name: str, worker: str = "", within: Path | None = None
    ) -> "RunFolder":
        """Make a new folder, never an old one. `worker` names the worker that will train it.

        One made `within` some other folder is no part of the history.
        """
        if within is None:
            with staged(secrets.token_hex(4)) as hidden:
                id = cls.create(settings, name, worker, hidden).id
            return cls.of(id)
        header = Header(name=name, created=datetime.now().astimezone(), settings=settings)
        while True:
            # Random rather than dated, so that the first few characters tell runs apart.
            folder = cls(within / secrets.token_hex(4))
            if not (folder.path.exists() or cls.of(folder.id).path.exists()):
                break
        folder.path.mkdir(mode=0o700)
        folder.worker_file.write_text(worker)
        folder.commands_file.touch()  # on NFS, a worker would be slow to see it appear later
        write_atomically(folder.header_file, header.model_dump_json(indent=2).encode())
        return folder

    @classmethod
    def of(cls, id: str) -> "RunFolder":
        """Return the folder that a run with this id has in the home, whether or not it exists."""
        return cls(home() / "runs" / Path(id).name)

    @property
    def id(self) -> str:
        """The run's id, which is the folder's name."""
        return self.path.name

    @property
    def header_file(self) -> Path:
        """The run's `Header`, as JSON."""
        return self.path / "run.json"

    @property
    def events_file(self) -> Path:
        """The log of events, which the worker appends to."""
        return self.path / "events.jsonl"

    @property
    def commands_file(self) -> Path:
        """The log of commands, which the worker reads."""
        return self.path / "commands.jsonl"

    @property
    def weights_file(self) -> Path:
        """The weights of the best epoch."""
        return self.path / "weights.safetensors"

    @property
    def preprocessing_file(self) -> Path:
        """The fitted steps that turn rows into the network's inputs."""
        return self.path / "preprocessing.json"

    @property
    def checkpoint_file(self) -> Path:
        """The weights and optimizer state to resume from."""
        return self.path / "checkpoint.safetensors"

    @property
    def worker_file(self) -> Path:
        """The name of the worker that was last given the run."""
        return self.path / "worker"

    @property
    def lesson_file(self) -> Path:
        """The lesson that the run was made in, its author and the goals that it met, if any."""
        return self.path / "lesson.json"

    def header(self) -> Header:
        """Read and migrate the header. Raises InputError if it is damaged or too new."""
        try:
            stored = json.loads(self.header_file.read_bytes())
            header = Header.model_validate(migrate_header(stored))
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(
                f"Run {self.id} is damaged, or from a newer mlplab: cannot read {self.header_file}."
            ) from None
        if header.format > FORMAT:
            raise InputError(f"Run {self.id} is from a newer mlplab. Upgrade to open it.")
        return header

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the run, so that no other process changes its state during the block."""
        with self.header_file.open("rb+") as lock:
            flock(lock, fcntl.LOCK_EX)
            yield

    def worker_name(self) -> str:
        """Return the worker's name, or "" (a dead worker) if the file is lost or damaged."""
        try:
            name = self.worker_file.read_bytes()
        except OSError:
            return ""
        return name[:64].decode() if name.replace(b"-", b"").isalnum() else ""

    def record(self, *events: Event) -> None:
        """Append events to the log."""
        journal.append(self.events_file, events)

    def record_after_fault(self, event: Event) -> None:
        """Append an event on a new line, in case the last line was cut short."""
        with self.events_file.open("ab") as log:
            log.write(b"\n")
        self.record(event)

    def send(self, *commands: Command) -> None:
        """Append commands for the worker."""
        journal.append(self.commands_file, commands)

    def pack(self) -> dict[str, bytes]:
        """Return the run's files by name, for a process that cannot see this disk."""
        label_file = self.path / labels.FILE_NAME
        local = (self.worker_file, self.commands_file, self.lesson_file, label_file)
        files = (file for file in self.path.glob("[!.]*") if file not in local and file.is_file())
        return {file.name: file.read_bytes() for file in files}

    def unpack(self, files: dict[str, bytes]) -> None:
        """Write packed files. The log goes last, so that a run is whole once it has ended."""
        for name in sorted(files, key=lambda name: name == self.events_file.name):
            write_atomically(self.path / Path(name).name, files[name])

    def delete(self) -> None:
        """Delete the run. The header goes last, so that a half-deleted run is still listed."""
        for path in sorted(self.path.iterdir(), key=lambda path: path != self.events_file):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path != self.header_file:
                path.unlink(missing_ok=True)
        shutil.rmtree(self.path)
