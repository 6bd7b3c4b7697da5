"""Live mode: which networks are quick enough for it, and clearing away the runs that it makes."""

import math
from collections.abc import Collection
from contextlib import suppress

from mlplab import api
from mlplab.data.sources import SourceShape
from mlplab.errors import InputError
from mlplab.lessons.record import is_evidence
from mlplab.runs.run import Run
from mlplab.settings.schema import GENERATED_SOURCES, IMAGE_SOURCES, Settings
from mlplab.settings.steering import settings_at

_IMAGE_EXAMPLES = 60_000
# One core does each of these in a few seconds at most.
_MOST_MULTIPLICATIONS = 2e10  # of the forward passes
_MOST_LAYER_STEPS = 50_000  # steps times layers, whose overhead is what a small network costs
_MOST_EPOCHS = 1000


def is_cheap(settings: Settings, shape: SourceShape | None, shown: Run | None) -> bool:
    """Whether a run would take seconds at most. A table's size is known only from a `shown` run."""
    data, train = settings.data, settings_at(settings, math.inf).train
    seen = shown.started.data if shown and shown.started else None
    if shown and seen and shown.settings.data.source == data.source:
        shape = shape or SourceShape(seen.inputs, seen.outputs)
    else:
        seen = None
    if data.source in GENERATED_SOURCES:
        examples = data.samples
    elif data.source in IMAGE_SOURCES:
        examples = _IMAGE_EXAMPLES
    elif seen:
        examples = seen.train_rows + seen.validation_rows
    else:
        return False
    if shape is None or train.devices > 1 or train.epochs > _MOST_EPOCHS:
        return False
    # A cap on the training examples leaves the validation set as it is, which is usually a sixth.
    examples = min(examples, (data.train_size or examples) + examples // 6)
    counts = settings.model.parameter_counts(*shape)
    steps = train.epochs * math.ceil(examples / train.batch_size)
    multiplications = sum(counts) * examples * train.epochs * data.folds
    return multiplications <= _MOST_MULTIPLICATIONS and steps * len(counts) <= _MOST_LAYER_STEPS


class LiveRuns:
    """The runs that live mode has started. Each stays in the history only while it is on show."""

    def __init__(self) -> None:
        self._settings: dict[Run, Settings] = {}

    def add(self, run: Run) -> None:
        """Record a run that live mode started."""
        self._settings[run] = run.settings

    def keep(self, run: Run | None) -> None:
        """Make a run an ordinary one, which stays."""
        self._settings = {k: v for k, v in self._settings.items() if not (run and k.id == run.id)}

    def delete_all_but(self, shown: Collection[Run | None]) -> None:
        """Delete the others, unless the user has named, steered or extended them, or they
        met a lesson's goal."""
        shown_ids = {run.id for run in shown if run}
        for run, settings in list(self._settings.items()):
            if run.id not in shown_ids:
                with suppress(InputError, OSError):  # deleted already, or its fix is running
                    now = Run(run.folder)
                    if not now.ended:
                        continue  # it is stopping, and goes next time
                    named = now.name != now.first_name or now.note
                    if not (named or now.reopened or now.settings != settings or is_evidence(now)):
                        api.delete(run.folder)
                del self._settings[run]
