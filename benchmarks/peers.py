"""The same job done by other means in this process. Each peer returns its epoch times,
validation included."""

import logging
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

from mlplab.data.dataset import load_dataset
from mlplab.data.rows import Rows
from mlplab.settings.schema import Settings
from tests.support.oracle import torch_activation, torch_optimizer

ALL_THREADS = torch.get_num_threads()
THREAD_COUNTS = {1, ALL_THREADS}


class Skip(nn.Sequential):
    """A residual block."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Job:
    """mlplab's own settings and its first fold's rows, as a PyTorch user would hold them."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.dataset = settings, load_dataset(settings.data)
        self.data, self.device = self.dataset.summary, torch.device(settings.train.device)
        fold = self.dataset.folds[0]
        self.train = self._tensors(self.dataset.train, fold.train)
        self.validation = self._tensors(self.dataset.validation, fold.validation)
        self.batch_size = settings.train.batch_size

    def _tensors(self, rows: Rows, places: np.ndarray | slice) -> tuple[Tensor, Tensor]:
        preprocessing, labels = self.dataset.preprocessing, rows.y[places]
        if self.data.task == "regression":
            labels = preprocessing.target_scaling.apply(labels).astype(np.float32)
        inputs = preprocessing.inputs(rows.x[places])
        return torch.from_numpy(inputs).to(self.device), torch.tensor(labels, device=self.device)

    def network(self) -> nn.Module:
        """Build the network from torch.nn."""
        layers: list[nn.Module] = []
        inputs = self.data.inputs
        for width, activation, dropout, residual in self.settings.model.layers:
            parts = [nn.Linear(inputs, width)]
            parts += [nn.BatchNorm1d(width)] if self.settings.model.batch_norm else []
            parts += [torch_activation(activation)] + ([nn.Dropout(dropout)] if dropout else [])
            layers += [Skip(*parts)] if residual else parts
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, self.data.outputs)).to(self.device)

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Return the task's usual loss."""
        if self.data.task == "regression":
            return nn.functional.mse_loss(outputs[:, 0].float(), labels)
        return nn.functional.cross_entropy(outputs.float(), labels)

    def timed(self, epoch: Callable[[], object]) -> list[float]:
        """Call `epoch` once for each epoch, and return the seconds of each."""
        marks = [time.perf_counter()]
        for _ in range(self.settings.train.epochs):
            epoch()
            marks.append(time.perf_counter())
        return np.diff(marks).tolist()


Batches = Callable[[], Iterable[tuple[Tensor, Tensor]]]


def _loop(
    job: Job, train: Batches, validation: Batches, fused: bool, compiled: bool
) -> list[float]:
    network, clip = job.network(), job.settings.optimizer.clip_norm
    optimizer = torch_optimizer(job.settings.optimizer, network.parameters(), fused=fused or None)
    forward = torch.compile(network, mode="reduce-overhead") if compiled else network
    if job.settings.train.precision == "bf16":
        forward = torch.autocast(job.device.type, torch.bfloat16)(forward.__call__)

    def epoch() -> None:
        network.train()
        running_loss, hits = torch.zeros(2, device=job.device)
        for x, y in train():
            outputs = forward(x)
            loss = job.loss(outputs, y)
            optimizer.zero_grad()
            loss.backward()
            if clip:
                nn.utils.clip_grad_norm_(network.parameters(), clip)
            optimizer.step()
            running_loss += loss.detach()
            if job.data.task == "classification":
                hits += (outputs.argmax(1) == y).sum()
        network.eval()
        with torch.no_grad():
            float(sum(job.loss(forward(x), y) for x, y in validation()))

    return job.timed(epoch)


def tuned(job: Job, compiled: bool = False) -> list[float]:
    """As an expert writes it: the data in one tensor, a fused optimizer, nothing read back."""
    x, y = job.train

    def train() -> Iterable[tuple[Tensor, Tensor]]:
        for rows in torch.randperm(len(x), device=job.device).split(job.batch_size):
            yield _augmented(job, x.index_select(0, rows)), y[rows]

    return _loop(job, train, lambda: [job.validation], fused=True, compiled=compiled)


def _augmented(job: Job, x: Tensor) -> Tensor:
    """Flips and shifts, each image its own, in whole-batch operations."""
    kinds = job.settings.data.augment
    if "flip" in kinds:
        images = x.view(-1, *job.data.image_shape)
        flip = torch.rand(len(x), 1, 1, device=x.device) < 0.5
        x = torch.where(flip, images.flip(2), images).flatten(1)
    if "shift" in kinds:
        height, width = job.data.image_shape
        padded = nn.functional.pad(x.view(-1, height, width), (1, 1, 1, 1))
        windows = padded.unfold(1, height, 1).unfold(2, width, 1)
        down, right = torch.randint(3, (2, len(x)), device=x.device)
        x = windows[torch.arange(len(x), device=x.device), down, right].flatten(1)
    return x


class Pictures(Dataset):
    """Image by image through PIL and ToTensor, as torchvision's own data sets do."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        from PIL import Image
        from torchvision.transforms.functional import to_tensor

        self.images, self.labels = images, labels
        self.convert = lambda pixels: to_tensor(Image.fromarray(pixels)).flatten()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.convert(self.images[index]), int(self.labels[index])


def dataloader(job: Job) -> list[float]:
    """As the tutorials write it."""
    sets = [TensorDataset(*job.train), TensorDataset(*job.validation)]
    if shape := job.data.image_shape:
        parts = (job.dataset.train, job.dataset.validation)
        sets = [Pictures(rows.x.reshape(-1, *shape), rows.y) for rows in parts]

    def batches(dataset: Dataset, shuffle: bool) -> Batches:
        loader = DataLoader(dataset, job.batch_size, shuffle)
        return lambda: ((x.to(job.device), y.to(job.device)) for x, y in loader)

    return _loop(job, batches(sets[0], True), batches(sets[1], False), fused=False, compiled=False)


def lightning(job: Job) -> list[float]:
    """On ready-made tensors, with its logger, checkpoints and progress bar off."""
    import lightning

    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    marks = [time.perf_counter()]

    class Module(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.network = job.network()

        def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
            return job.loss(self.network(batch[0]), batch[1])

        def validation_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
            return self.training_step(batch, batch_idx)

        def on_train_epoch_end(self) -> None:
            marks.append(time.perf_counter())

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch_optimizer(job.settings.optimizer, self.network.parameters())

    epochs = job.settings.train.epochs
    trainer = lightning.Trainer(
        accelerator=job.device.type, devices=1, max_epochs=epochs, barebones=True
    )
    train = DataLoader(TensorDataset(*job.train), job.batch_size, shuffle=True)
    trainer.fit(Module(), train, DataLoader(TensorDataset(*job.validation), 1024))
    return np.diff(marks).tolist()


def scikit_learn(job: Job) -> list[float]:
    """It has no dropout, so it does less work than the others."""
    from sklearn.neural_network import MLPClassifier

    x, y, val_x, val_y = (tensor.cpu().numpy() for tensor in (*job.train, *job.validation))
    model = MLPClassifier(
        job.settings.model.hidden,
        solver=job.settings.optimizer.name,
        learning_rate_init=job.settings.optimizer.lr,
        batch_size=job.batch_size,
        momentum=0,
        alpha=0,
    )
    classes = np.arange(job.data.outputs)
    return job.timed(lambda: model.partial_fit(x, y, classes=classes).score(val_x, val_y))


def products(job: Job) -> float:
    """The floor: the seconds for only the matrix products of an epoch, each at its quickest."""
    widths = [job.data.inputs, *job.settings.model.hidden, job.data.outputs]
    batch, step, validation = job.batch_size, 0.0, 0.0
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        step += _product_seconds(job, batch, inputs, outputs)
        step += _product_seconds(job, inputs, batch, outputs)  # the gradient of the weights
        step += _product_seconds(job, batch, outputs, inputs) if index else 0
        # Validation may be done in blocks, which can be quicker than all the rows at once.
        validation += min(
            _product_seconds(job, rows, inputs, outputs) * job.data.validation_rows / rows
            for rows in (256, min(2048, job.data.validation_rows))
        )
    return step * job.data.train_rows / batch + validation


def _product_seconds(job: Job, rows: int, inner: int, columns: int) -> float:
    """Time one product on operands in cache, with its best library, layout and thread count."""
    dtype = torch.bfloat16 if job.settings.train.precision == "bf16" else torch.float32
    on_cpu, ways = job.device.type == "cpu", []

    def layouts(*shape: int) -> list[Tensor]:
        matrix = torch.rand(shape, dtype=dtype, device=job.device)
        return [matrix, matrix.T.contiguous().T]

    for first, second in {(rows, columns), (columns, rows)}:  # the result, or its transpose
        out = torch.empty(first, second, dtype=dtype, device=job.device)
        for left, right in product(layouts(first, inner), layouts(inner, second)):
            ways.append(partial(torch.mm, left, right, out=out))
            if on_cpu and left.is_contiguous() and torch.backends.mkldnn.is_available():
                onednn = torch.ops.mkldnn._linear_pointwise.default
                ways.append(partial(onednn, left, right.T, None, "none", [], ""))

    def seconds(way: Callable[[], Tensor], threads: int, calls: int) -> float:
        torch.set_num_threads(threads)
        way()[0, 0].item()  # reading a result waits for a GPU
        began = time.perf_counter()
        for _ in range(calls):
            result = way()
        result[0, 0].item()
        return (time.perf_counter() - began) / calls

    calls = min(200, 1 + 10**8 // (rows * inner * columns)) if on_cpu else 200
    best = min(product(ways, THREAD_COUNTS), key=lambda choice: seconds(*choice, calls))
    return statistics.median(seconds(*best, 4 * calls) for _ in range(3))
