"""How much work and memory a run takes, and the choices that follow from that.

These depend on the settings alone, never on timing, so that a seed gives the same run again.
"""

from mlplab.runs.events import DataSummary
from mlplab.settings.schema import Settings

PROBE_ROWS = 256
EVALUATION_ROWS = 2048

_MAX_CHUNK_STEPS = 256
_CHUNK_VALUES = 4_000_000  # a chunk's rows and masks should stay in the processor's cache
_CHUNK_WORK = 8_000_000_000  # multiply-adds: under a tenth of a second, so a stop is prompt
# A card has no such cache to stay in. Its chunk is a CUDA graph, which takes longer to capture
# the more steps it has, and many chunks are queued before their results are read.
_CARD_CHUNK_STEPS = 64
_CARD_CHUNK_VALUES = 16_000_000
_CARD_QUEUE_LAYERS = 4096  # steps × layers: each takes a few kernels, however small it is
_CARD_QUEUE_WORK = 500_000_000_000  # multiply-adds: a twentieth of a second at 20 TFLOPS
_PROBE_WORK = 250_000_000  # rows × parameters: a few thousandths of a second
_PARALLEL_WORK = 1_000_000  # below this, waking a second thread costs more than it saves
_CALL_OVERHEAD = 2000  # a small network's calls cost about as much as this many more weights
_GPU_RUN_WORK = 30_000_000_000  # about a second of a CPU: less is over before CUDA has started


def parameter_count(settings: Settings, data: DataSummary) -> int:
    """Return the number of trainable parameters in one network."""
    return sum(settings.model.parameter_counts(data.inputs, data.outputs))


def batch_rows(settings: Settings, data: DataSummary) -> int:
    """Return the batch size, which is at most the whole training set."""
    return min(settings.train.batch_size, data.train_rows)


def epoch_rows(settings: Settings, data: DataSummary) -> int:
    """Return how many rows a network sees in an epoch.

    Folds differ in size, so an epoch of theirs is a random sample in any case. It is whole batches,
    which spares it a short and noisy last one.
    """
    left_over = data.train_rows % batch_rows(settings, data) if data.folds > 1 else 0
    return data.train_rows - left_over


def chunk_steps(settings: Settings, data: DataSummary, most_work: int = _CHUNK_WORK) -> int:
    """Return how many steps a full chunk holds, bounded by memory, time and depth."""
    rows = batch_rows(settings, data)
    by_memory = _CHUNK_VALUES // (data.folds * rows * _units(settings, data))
    by_time = most_work // _step_work(settings, data)
    by_depth = 4 * _MAX_CHUNK_STEPS // (len(settings.model.hidden) + 1)
    return max(1, min(_MAX_CHUNK_STEPS, by_memory, by_time, by_depth))


def card_chunk_steps(settings: Settings, data: DataSummary, runs: int) -> int:
    """Return how many steps a full chunk holds on a card, for a stack of so many runs."""
    values = data.folds * batch_rows(settings, data) * _units(settings, data)
    by_depth = 4 * _CARD_CHUNK_STEPS // (len(settings.model.hidden) + 1)
    by_time = card_queue_steps(settings, data, runs)
    return max(1, min(_CARD_CHUNK_STEPS, _CARD_CHUNK_VALUES // values, by_time, by_depth))


def card_queue_steps(settings: Settings, data: DataSummary, runs: int) -> int:
    """Return how many steps to queue on a card before reading back: few enough to stop promptly."""
    by_time = _CARD_QUEUE_WORK // (runs * _step_work(settings, data))
    return max(1, min(by_time, _CARD_QUEUE_LAYERS // (len(settings.model.hidden) + 1)))


def probe_rows(settings: Settings, data: DataSummary) -> int:
    """Return how many rows a probe uses: fewer for a huge network on a small set."""
    affordable = max(_PROBE_WORK // parameter_count(settings, data), data.train_rows // 16)
    return min(PROBE_ROWS, max(PROBE_ROWS // 4, affordable))


def is_worth_threads(settings: Settings, data: DataSummary, runs: int) -> bool:
    """Whether a step is large enough to gain from more than one thread."""
    work = runs * data.folds * max(batch_rows(settings, data), 16) * parameter_count(settings, data)
    return work >= _PARALLEL_WORK


def run_work(settings: Settings, data: DataSummary) -> int:
    """Return the multiply-adds of one whole run, roughly."""
    weights = parameter_count(settings, data) + _CALL_OVERHEAD
    return 3 * data.folds * weights * data.train_rows * settings.train.epochs


def is_worth_gpu(settings: Settings, data: DataSummary, runs: int) -> bool:
    """Whether a step outweighs launching its kernels, and the runs outweigh starting CUDA."""
    weights = parameter_count(settings, data) + _CALL_OVERHEAD
    step_work = runs * data.folds * max(batch_rows(settings, data), 16) * weights
    return step_work >= _PARALLEL_WORK and runs * run_work(settings, data) >= _GPU_RUN_WORK


def data_bytes(data: DataSummary) -> int:
    """Return the most memory that the data set takes on the device. Images may take less."""
    rows = data.train_rows + data.validation_rows + data.test_rows
    return rows * (4 * (data.inputs + 1) + 8)


def network_bytes(settings: Settings, data: DataSummary, on_card: bool = False) -> int:
    """Return the peak memory that one more run adds to a stack."""
    return weight_bytes(settings, data) + batch_bytes(settings, data, on_card)


def weight_bytes(settings: Settings, data: DataSummary) -> int:
    """Return one run's peak memory in tensors that are as large as its weights."""
    optimizer = settings.optimizer
    state = 1 + optimizer.spec.state_copies  # with the weights themselves
    if optimizer.averaging:
        state += 1
    if optimizer.spec.has_momentum and not optimizer.momentum:
        state -= 1
    # The state is held as it is and as the epoch began, and twice more while a CUDA graph is
    # checked or a checkpoint is written. Beside it are the gradient, the best weights, three
    # copies for the probes, Adam's direction, the bf16 copies and three temporaries.
    return 4 * (4 * state + 10) * data.folds * parameter_count(settings, data)


def batch_bytes(settings: Settings, data: DataSummary, on_card: bool = False) -> int:
    """Return one run's memory for activations, their gradients, and two chunks' rows."""
    batch = batch_rows(settings, data)
    rows = 3 * batch + PROBE_ROWS + 2 * min(EVALUATION_ROWS, data.validation_rows // data.folds)
    tensors = 6
    if settings.model.batch_norm:
        tensors += 4
    if settings.model.residual:
        tensors += 2
    signals = rows * tensors * sum(settings.model.hidden)
    steps = card_chunk_steps(settings, data, 1) if on_card else chunk_steps(settings, data)
    chunk_rows = 2 * min(steps * batch, data.train_rows)
    copies = 5 if settings.data.augment else 2
    scores = 4 * data.outputs * (data.validation_rows + chunk_rows)
    values = signals + chunk_rows * copies * _units(settings, data) + scores
    order = (56 if on_card else 8) * data.train_rows  # a card shuffles by sorting
    return data.folds * (4 * values + order)


def _step_work(settings: Settings, data: DataSummary) -> int:
    """Return the multiply-adds of one run's step. A small batch takes as long as one of 32."""
    return 3 * data.folds * max(batch_rows(settings, data), 32) * parameter_count(settings, data)


def _units(settings: Settings, data: DataSummary) -> int:
    return data.inputs + sum(settings.model.hidden) + data.outputs
