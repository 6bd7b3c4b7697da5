"""A run as its readers see it. The playground, the commands and the diagnosis all use this fold."""

from typing import Literal

from mlplab.runs import workers
from mlplab.runs.events import (
    EVENT,
    Baselines,
    Blowup,
    Command,
    Confusion,
    Ended,
    Epoch,
    Event,
    Notice,
    Preparing,
    Probe,
    Progress,
    Residuals,
    Started,
    Status,
    TableReading,
)
from mlplab.runs.folder import RunFolder
from mlplab.runs.journal import Tail
from mlplab.settings.schema import Settings


class Run:
    """Everything known about a run so far. Call `refresh` to catch up with its worker."""

    def __init__(self, folder: RunFolder) -> None:
        header = folder.header()
        self.folder = folder
        self.id = folder.id
        self.name = header.name
        self.created = header.created
        self.settings = header.settings
        self.preparing: Preparing | None = None
        self.started: Started | None = None
        self.notices: list[str] = []
        self.progress: list[Progress] = []
        self.epochs: list[Epoch] = []
        self.probes: list[Probe] = []
        self.baselines: Baselines | None = None
        self.table: TableReading | None = None
        self.errors: Confusion | Residuals | None = None
        self.blowup: Blowup | None = None
        self.ended: Ended | None = None
        self._events = Tail(folder.events_file, EVENT.validate_json)
        self.refresh()

    @classmethod
    def start(cls, settings: Settings, name: str, worker: workers.Worker) -> "Run":
        folder = RunFolder.create(settings, name, worker.name)
        worker.submit("train", paths=[str(folder.path)])
        return cls(folder)

    def stop(self) -> None:
        """Ask the worker to stop. It keeps the best weights so far."""
        self.folder.send(Command(kind="stop"))

    def refresh(self) -> list[Event]:
        """Fold in the new events, and return them."""
        if self.ended:
            return []
        # Asked before reading, so that a worker's last words are never missed.
        worker = self._worker_name()
        alive = workers.is_alive(worker)
        events = self._events.read()
        if not alive and not any(isinstance(event, Ended) for event in events):
            events.append(Ended(status="interrupted", message=_interruption(worker)))
        for event in events:
            self.apply(event)
        return events

    def apply(self, event: Event) -> None:
        match event:
            case Preparing():
                self.preparing = event
            case Notice():
                self.notices.append(event.message)
            case Started():
                self.started, self.preparing = event, None
            case Progress():
                self.progress.append(event)
            case Probe():
                self.probes.append(event)
            case Epoch():
                self.epochs.append(event)
            case Baselines():
                self.baselines = event
            case TableReading():
                self.table = event
            case Confusion() | Residuals():
                self.errors = event
            case Blowup():
                self.blowup = event
            case Ended():
                self.ended, self.preparing = event, None

    @property
    def status(self) -> Status:
        return self.ended.status if self.ended else "running"

    @property
    def metric(self) -> Literal["accuracy", "r2"]:
        return "r2" if self.started and self.started.data.task == "regression" else "accuracy"

    @property
    def best(self) -> Epoch | None:
        """The epoch with the lowest validation loss, whose weights the run keeps."""
        return min(self.epochs, key=lambda epoch: epoch.val_loss, default=None)

    @property
    def epochs_done(self) -> float:
        """Including the part of the epoch under way."""
        if not (self.started and self.progress):
            return len(self.epochs)
        return max(len(self.epochs), self.progress[-1].step / self.started.steps_per_epoch)

    def _worker_name(self) -> str:
        try:
            return self.folder.worker_file.read_text()
        except FileNotFoundError:
            return ""


def _interruption(worker: str) -> str:
    log = workers.log_file(worker)
    hint = f" Its log is {log}." if log.is_file() and log.stat().st_size else ""
    return f"The worker ended without finishing: it was killed, or the machine went down.{hint}"
