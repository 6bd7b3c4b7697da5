"""Which epoch a run's weights file holds.

The log can be ahead of the file, since saving every better epoch would slow quick runs. So the
file names its own epoch, and a run that was cut short is scored by that.
"""

from collections.abc import Callable

import safetensors

from mlplab.runs.folder import RunFolder

EPOCH_KEY = "epoch"  # in the file's metadata


def saved_epoch(folder: RunFolder, best_within: Callable[[int | None], int]) -> int | None:
    """Return the epoch of the saved weights, or None if there are none that can be read.

    `best_within` gives the best of the log's first so many epochs, or with None of them all.
    """
    try:
        with safetensors.safe_open(folder.weights_file, "numpy") as file:
            metadata = file.metadata() or {}
        if EPOCH_KEY in metadata:
            return int(metadata[EPOCH_KEY])
        return best_within(_checkpoint_with_the_same_weights(folder))
    except (OSError, ValueError, safetensors.SafetensorError):
        return None


def _checkpoint_with_the_same_weights(folder: RunFolder) -> int | None:
    """Release 0.1.0 named no epoch, but saved the weights just before each checkpoint.

    Returns that checkpoint's epoch. If it has other weights, the run was killed between the two
    writes, and the weights are the best of the whole log.
    """
    from safetensors.numpy import load_file  # NumPy is slow to load

    weights = load_file(folder.weights_file)
    try:
        checkpoint = load_file(folder.checkpoint_file)
        same = all(checkpoint[f"best/{n}"].tobytes() == w.tobytes() for n, w in weights.items())
        return int(checkpoint["epoch"][0]) if same else None
    except (OSError, KeyError, safetensors.SafetensorError):
        return None
