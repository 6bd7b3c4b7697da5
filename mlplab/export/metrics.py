"""A run's curves, for a spreadsheet or for TensorBoard."""

import csv
import io
from itertools import accumulate
from pathlib import Path

from mlplab.runs.events import Epoch
from mlplab.runs.run import Run


def metrics_csv(run: Run) -> bytes:
    """Return a CSV file with a row for each epoch."""
    text = io.StringIO()
    writer = csv.DictWriter(text, [name for name in Epoch.model_fields if name != "kind"])
    writer.writeheader()
    writer.writerows(epoch.model_dump(exclude={"kind"}) for epoch in run.epochs)
    return text.getvalue().encode()


def write_tensorboard(run: Run, folder: Path) -> None:
    """In a folder named after the run, so that TensorBoard shows several side by side."""
    from tensorboard.summary import Writer

    mine = folder / run.id
    for earlier in mine.glob("events.out.tfevents.*"):
        earlier.unlink()
    writer = Writer(str(mine))
    elapsed = accumulate(epoch.seconds for epoch in run.epochs)
    for epoch, seconds in zip(run.epochs, elapsed, strict=True):
        scalars = {
            "loss/train": epoch.train_loss,
            "loss/validation": epoch.val_loss,
            f"{run.metric}/train": epoch.train_score,
            f"{run.metric}/validation": epoch.val_score,
            "learning_rate": epoch.lr,
        }
        for tag, value in scalars.items():
            writer.add_scalar(tag, value, epoch.epoch, wall_time=run.created.timestamp() + seconds)
    writer.close()
