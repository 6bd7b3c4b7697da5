"""The decision boundary, surface or curve of a network as it stands."""

from mlplab.data.rows import Array
from mlplab.pictures.compute.snapshot import NetworkSnapshot
from mlplab.pictures.fit import compute_fit
from mlplab.pictures.protocol import Fit, PictureRequest


def draw_fit(snapshot: NetworkSnapshot, request: PictureRequest) -> Fit:
    """Compute the picture with the whole model, which may be an average of folds."""
    dataset, loss = snapshot.dataset, snapshot.loss

    def predict(x: Array) -> Array:
        return dataset.preprocessing.predictions(snapshot.averaged_outputs(x).T.numpy(), loss)

    return compute_fit(dataset, predict, request)
