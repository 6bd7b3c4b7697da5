"""A run in JAX, with each epoch compiled as one program. `benchmarks.training` starts it.

    python -m benchmarks.jax_peer ROWS.npz RECIPE

The network is a ReLU classifier with dropout, in fp32 on the CPU. RECIPE is a `Recipe` as JSON. The
output is each epoch's figures, under the names that `mlplab run --json` gives them. Nothing of
mlplab is imported, so that the whole command costs what it would for a user of JAX.
"""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

Layers = list[tuple[Array, Array]]
Examples = tuple[Array, Array]


class Recipe(NamedTuple):
    """The network, and how to train it."""

    widths: list[int]  # from the inputs to the outputs
    dropout: list[float]  # for each hidden layer
    optimizer: str  # its name in optax
    lr: float
    batch_size: int
    epochs: int


def read_examples(path: str, part: str) -> Examples:
    """Read the training or the validation set, and scale pixels to 0–1."""
    with np.load(path) as arrays:
        x, y = arrays[f"{part}_x"], arrays[f"{part}_y"]
    return jax.device_put((x / np.float32(255) if x.dtype == np.uint8 else x, y))


def initial_layers(widths: list[int], random: np.random.Generator) -> Layers:
    """Draw He weights in NumPy, since JAX would compile a program for each shape."""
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


def train(recipe: Recipe, training: Examples, validation: Examples) -> Iterator[dict[str, float]]:
    """Train and validate, and yield each epoch's figures. The first epoch also compiles."""
    optimizer, dropout = getattr(optax, recipe.optimizer)(recipe.lr), recipe.dropout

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

    random, rows = np.random.default_rng(0), len(training[0])
    layers = initial_layers(recipe.widths, random)
    state = layers, jax.jit(optimizer.init)(layers)
    for _ in range(recipe.epochs):
        began = time.perf_counter()
        # Shuffled in NumPy, where XLA would sort. As is usual in JAX, a short batch is left out.
        order = random.permutation(rows).astype(np.int32)
        batches = order[: rows - rows % recipe.batch_size].reshape(-1, recipe.batch_size)
        state, figures = epoch(state, training, validation, batches, random.integers(2**31))
        figures = {name: float(value) for name, value in figures.items()}  # waits for the epoch
        yield figures | {"seconds": time.perf_counter() - began}


def main(path: str, recipe: str) -> None:
    """Train, and print the epochs as JSON."""
    jax.config.update("jax_platforms", "cpu")
    sets = [read_examples(path, part) for part in ("train", "validation")]
    print(json.dumps({"epochs": list(train(Recipe(**json.loads(recipe)), *sets))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
