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


def one_epoch(epochs):
    """Trains as it is iterated, yielding each block with what it measured."""
    end = epochs.step + epochs.steps_per_epoch
    while epochs.step < end:
        block = epochs.chunk_at(epochs.step)[1]
        yield block, epochs.advance()


def epoch_losses(epochs):
    return [loss for _, done in one_epoch(epochs) for loss in done.losses.ravel()]


def stack_of(*members, device="cpu", dtype=None):
    dataset = load_dataset(members[0].data)
    return Stack(members, dataset, torch.device(device), dtype or torch.get_default_dtype())
