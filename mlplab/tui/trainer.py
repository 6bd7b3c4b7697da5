"""The playground's side of training: a warm worker, and the run that is on show."""

from contextlib import suppress
from dataclasses import dataclass

from mlplab.diagnosis.diagnose import diagnose
from mlplab.diagnosis.findings import Finding
from mlplab.errors import InputError
from mlplab.runs import workers
from mlplab.runs.events import Preparing, Progress
from mlplab.runs.folder import RunFolder
from mlplab.runs.index import summaries
from mlplab.runs.run import Run
from mlplab.settings.schema import IMAGE_SOURCES, Data, Settings


@dataclass(frozen=True)
class Watched:
    """What every view is given."""

    run: Run | None = None
    findings: tuple[Finding, ...] = ()


class Trainer:
    def __init__(self) -> None:
        self.watched = Watched()
        self.worker: workers.Worker | None = None
        self.stopping: Run | None = None  # the latest run that was asked to stop
        self._before = Watched()  # comes back if the run after it is refused
        self._preloaded: set[str] = set()

    @property
    def running(self) -> Run | None:
        run = self.watched.run
        return run if run and not run.ended else None

    def warm(self) -> workers.Worker:
        """A live worker: the one there is, or a new one in place of a dead one."""
        if self.worker is None or not self.worker.alive:
            self.release()
            self.worker = workers.Worker()
        return self.worker

    def preload(self, data: Data) -> None:
        worker = self.warm()
        if data.source in IMAGE_SOURCES and data.source not in self._preloaded:
            self._preloaded.add(data.source)
            worker.submit("preload_images", source=data.source, folder=data.folder)

    def start(self, settings: Settings, name: str) -> None:
        self._before = Watched() if self.running else self.watched
        self.watch(Run.start(settings, name, self.warm()))

    def stop(self) -> None:
        if run := self.running:
            self.stopping = run
            with suppress(FileNotFoundError):  # deleted from another terminal
                run.stop()
            if run.preparing:
                self.release()  # a stalled download must not hold up the next run

    def watch(self, run: Run) -> None:
        self.watched = Watched(run, tuple(diagnose(run)))

    def poll(self) -> bool:
        """Catch up with the run, and say whether anything is new. Raises if it was refused."""
        run = self.watched.run
        if run is None:
            return False
        events = run.refresh()
        if run.ended and run.ended.refused:
            with suppress(FileNotFoundError):
                run.folder.delete()
            self.watched = self._before
            raise InputError(run.ended.message, run.ended.key)
        if not all(isinstance(event, Progress | Preparing) for event in events):
            self.watch(run)
        return bool(events)

    def release(self) -> None:
        """Let the worker go. It finishes what it was given, then exits."""
        if self.worker:
            self.worker.close()
        self.worker = None
        self._preloaded.clear()


def newest_running() -> Run | None:
    """A run that is still training, such as one whose terminal hung up."""
    for summary in summaries():
        with suppress(InputError, OSError):
            if summary.status == "running" and not (run := Run(RunFolder.of(summary.id))).ended:
                return run
    return None
