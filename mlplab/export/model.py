"""A run's best weights with its preprocessing: what `predict` and the exports start from."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import safetensors

from mlplab.data.dataset import Dataset, load_dataset, require_same_data
from mlplab.data.preprocessing import Preprocessing
from mlplab.data.rows import Array
from mlplab.errors import InputError
from mlplab.model import inference
from mlplab.model.architecture import Architecture
from mlplab.model.losses import LossSpec
from mlplab.model.tasks import TaskName
from mlplab.model.threshold import Threshold
from mlplab.runs.folder import RunFolder
from mlplab.runs.migrations import migrate_preprocessing
from mlplab.runs.run import Run
from mlplab.runs.weights import THRESHOLD_KEY
from mlplab.settings.schema import GENERATED_SOURCES, Settings

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class TrainedModel:
    """A network, or the average of several, that predicts in NumPy from raw values."""

    settings: Settings
    preprocessing: Preprocessing
    states: list[inference.State]  # the parameters of each fold's network
    threshold: Threshold | None = None

    @classmethod
    def load(cls, folder: RunFolder) -> "TrainedModel":
        """Read the model that a run has kept. It needs neither torch nor the training data."""
        if not folder.weights_file.exists():
            raise InputError(
                f"Run {folder.id} has no weights. They are kept when a run ends, if it has"
                " completed an epoch."
            )
        try:
            stored = json.loads(folder.preprocessing_file.read_bytes())
            preprocessing = Preprocessing.model_validate(migrate_preprocessing(stored))
            with safetensors.safe_open(folder.weights_file, "numpy") as file:
                state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                rule = (file.metadata() or {}).get(THRESHOLD_KEY)
            threshold = Threshold(**json.loads(rule)) if rule else None
        except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError):
            raise InputError(f"Run {folder.id} is damaged: cannot read its model.") from None
        settings = folder.header().settings
        if settings.data.folds == 1:
            return cls(settings, preprocessing, [state], threshold)
        folds = range(settings.data.folds)  # the first axis of each stored tensor
        states: list[inference.State] = [{n: t[k] for n, t in state.items()} for k in folds]
        return cls(settings, preprocessing, states, threshold)

    @cached_property
    def architecture(self) -> Architecture:
        """The operations that `states` hold the parameters of."""
        outputs = len(self.preprocessing.classes) or 1
        return self.settings.model.architecture(self.preprocessing.width, outputs)

    @property
    def task(self) -> TaskName:
        """Whether it predicts a class or a number."""
        return "classification" if self.preprocessing.classes else "regression"

    @property
    def loss(self) -> LossSpec:
        """The loss that it was trained on, which decides what its outputs mean."""
        return self.settings.train.loss_spec(self.task)

    def predict(self, raw: Array, fold: int | None = None) -> Array:
        """Map raw rows to probabilities, [rows, classes], or to values, [rows, 1].

        With `fold`, only that fold's network is used, as it must be for its validation rows.
        """
        states = self.states if fold is None else [self.states[fold]]
        pieces = []
        for start in range(0, len(raw), _ROWS_AT_ONCE):
            inputs = self.preprocessing.inputs(raw[start : start + _ROWS_AT_ONCE])
            outputs = [inference.forward(self.architecture, state, inputs) for state in states]
            pieces.append(inference.average(outputs, self.loss))
        return self.preprocessing.predictions(np.concatenate(pieces), self.loss)


def original_dataset(run: Run, purpose: str) -> Dataset:
    """Load a run's examples again, and raise if they have changed. `purpose` is a verb: export."""
    data = run.settings.data
    dataset = load_dataset(data)
    if run.started and data.source not in GENERATED_SOURCES:
        require_same_data(dataset, run.started.data_checksum, data, purpose)
    return dataset
