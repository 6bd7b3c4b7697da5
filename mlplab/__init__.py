"""A terminal playground for multilayer perceptrons, with a small Python API.

    run = mlplab.train(frame, target="price")
    mlplab.load("last").predict(new_frame)

docs/python.md describes the API, and docs/architecture.md the source.
"""

from typing import TYPE_CHECKING, Any

from mlplab.errors import InputError, TrainingError

if TYPE_CHECKING:
    from mlplab.python_api import TrainedRun, load, train

__all__ = ["InputError", "TrainedRun", "TrainingError", "load", "train"]


def __getattr__(name: str) -> Any:
    """Load the API on first use. Every command imports this package, and needs none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'mlplab' has no attribute {name!r}")
    import mlplab.python_api

    return getattr(mlplab.python_api, name)
