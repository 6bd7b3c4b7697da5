"""The engine's parts, put together without a run folder."""

import torch

from mlplab.data.dataset import load_dataset
from mlplab.training.stack import Stack

# Every kind of layer and of optimizer work at once.
EVERYTHING = (
    "data.source=blobs data.samples=300 data.augment=noise model.hidden=12,12,12"
    " model.activation=gelu,prelu,relu model.dropout=0.2 model.batch_norm=true"
    " model.residual=true optimizer.weight_decay=0.01 optimizer.clip_norm=1"
    " optimizer.schedule=cosine train.batch_size=16 train.label_smoothing=0.1"
    " train.class_weights=true train.epochs=3"
)


def one_epoch(stepper):
    """Trains as it is iterated, yielding each chunk with what it measured."""
    end = stepper.step + stepper.steps_per_epoch
    while stepper.step < end:
        chunk = stepper.chunk_at(stepper.step)[1]
        yield chunk, stepper.advance()


def epoch_losses(stepper):
    return [loss for _, done in one_epoch(stepper) for loss in done.losses.ravel()]


def stack_of(*members, device="cpu", dtype=None):
    dataset = load_dataset(members[0].data)
    return Stack(members, dataset, torch.device(device), dtype or torch.get_default_dtype())
