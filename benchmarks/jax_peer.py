"""A run in JAX, with each epoch compiled as one program: python -m benchmarks.jax_peer SETTINGS

SETTINGS is mlplab's, as JSON. The network is a ReLU classifier with dropout, in fp32 on the CPU.
The rows come from mlplab's reader, which loads no torch. The output is each epoch's figures, under
the names that `mlplab run --json` gives them.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from mlplab.data.dataset import load_dataset
from mlplab.settings.schema import Settings

Layers = list[tuple[Array, Array]]
Examples = tuple[Array, Array]


def initial_layers(widths: list[int], seed: int) -> Layers:
    """Draw He weights in NumPy, since JAX would compile a program for each shape."""
    random = np.random.default_rng(seed)
    layers = [
        (random.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)), np.zeros(outputs))
        for inputs, outputs in pairwise(widths)
    ]
    return jax.device_put(jax.tree.map(np.float32, layers))


def loss_and_accuracy(
    layers: Layers, x: Array, y: Array, dropout: list[float], key: Array
) -> tuple[Array, Array]:
    """Score the network on some examples, with one dropout rate for each hidden layer."""
    for depth, ((weights, bias), rate) in enumerate(zip(layers[:-1], dropout, strict=True)):
        x = jax.nn.relu(x @ weights + bias)
        if rate:
            kept = jax.random.bernoulli(jax.random.fold_in(key, depth), 1 - rate, x.shape)
            x = jnp.where(kept, x / (1 - rate), 0)
    weights, bias = layers[-1]
    logits = x @ weights + bias
    loss = optax.softmax_cross_entropy_with_integer_labels(logits, y)
    return loss.mean(), (logits.argmax(1) == y).mean()


def train(settings: Settings) -> Iterator[dict[str, float]]:
    """Train and validate, and yield each epoch's figures. The first epoch also compiles."""
    dataset, batch_size = load_dataset(settings.data), settings.train.batch_size
    training, validation = jax.device_put(
        [
            (dataset.preprocessing.inputs(rows.x), rows.y.astype(np.int32))
            for rows in (dataset.train, dataset.validation)
        ]
    )
    dropout = [layer.dropout for layer in settings.model.layers]
    optimizer = getattr(optax, settings.optimizer.name)(settings.optimizer.lr)

    @partial(jax.jit, donate_argnums=0)
    def epoch(state, training: Examples, validation: Examples, batches: Array, seed: int):
        def step(state, batch):
            (layers, moments), (rows, key) = state, batch
            x, y = (part[rows] for part in training)
            score = jax.value_and_grad(loss_and_accuracy, has_aux=True)
            figures, gradients = score(layers, x, y, dropout, key)
            updates, moments = optimizer.update(gradients, moments)
            return (optax.apply_updates(layers, updates), moments), figures

        key = jax.random.key(seed)
        state, (losses, scores) = jax.lax.scan(
            step, state, (batches, jax.random.split(key, len(batches)))
        )
        val_loss, val_score = loss_and_accuracy(state[0], *validation, [0] * len(dropout), key)
        return state, {
            "train_loss": losses.mean(),
            "train_score": scores.mean(),
            "val_loss": val_loss,
            "val_score": val_score,
        }

    widths = [dataset.summary.inputs, *settings.model.hidden, dataset.summary.outputs]
    layers = initial_layers(widths, settings.train.seed)
    state = layers, jax.jit(optimizer.init)(layers)
    random, steps = np.random.default_rng(settings.train.seed), len(dataset.train) // batch_size
    for _ in range(settings.train.epochs):
        began = time.perf_counter()
        # NumPy shuffles quicker than XLA. As is usual in JAX, a short last batch is left out.
        order = random.permutation(len(dataset.train)).astype(np.int32)
        batches = order[: steps * batch_size].reshape(steps, batch_size)
        state, figures = epoch(state, training, validation, batches, random.integers(2**31))
        figures = {name: float(value) for name, value in figures.items()}  # waits for the epoch
        yield figures | {"seconds": time.perf_counter() - began}


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    print(json.dumps({"epochs": list(train(Settings.model_validate_json(sys.argv[1])))}))
