"""Which epoch a run's weights file holds.

The log can be ahead of the file, since saving every better epoch would slow quick runs. So the
file names its own epoch, and a run that was cut short is scored by that.
"""

from collections.abc import Callable

import safetensors

from mlplab.runs.folder import RunFolder
from mlplab.runs.migrations import epochs_behind_weights

# In the file's metadata. A decision threshold suits only the weights that it was chosen for.
EPOCH_KEY, THRESHOLD_KEY = "epoch", "threshold"


def saved_epoch(folder: RunFolder, best_within: Callable[[int | None], int]) -> int | None:
    """Return the epoch of the saved weights, or None if there are none that can be read.

    `best_within` gives the best of the log's first so many epochs, or with None of them all.
    """
    try:
        with safetensors.safe_open(folder.weights_file, "numpy") as file:
            metadata = file.metadata() or {}
        if EPOCH_KEY in metadata:
            return int(metadata[EPOCH_KEY])
        return best_within(epochs_behind_weights(folder.weights_file, folder.checkpoint_file))
    except (OSError, ValueError, safetensors.SafetensorError):
        return None
