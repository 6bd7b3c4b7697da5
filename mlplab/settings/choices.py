"""What each choice of a setting means, in the few words that fit beside it in a list."""

from mlplab.model.activations import ACTIVATIONS, ALIASES
from mlplab.model.initializers import INITIALIZERS
from mlplab.model.losses import LOSSES
from mlplab.model.optimizers import OPTIMIZERS

_ACTIVATIONS = {name: spec.summary for name, spec in ACTIVATIONS.items()}
_ACTIVATIONS |= {alias: f"Another name for {name}" for alias, name in ALIASES.items()}

MEANINGS: dict[str, dict[str, str]] = {
    "data.source": {
        "xor": "Four quadrants, two classes",
        "circles": "One class inside the other",
        "moons": "Two interlocking arcs",
        "spirals": "Two arms wound round each other. Hard",
        "blobs": "Four clusters, four classes",
        "sine": "Regression: a wave, from one input",
        "peaks": "Regression: a surface, from two inputs",
        "fashion-mnist": "70,000 images of clothes, 784 pixels, 10 classes",
        "mnist": "70,000 handwritten digits, 784 pixels",
        "kmnist": "70,000 Japanese characters, 784 pixels, 10 classes",
    },
    "data.task": {
        "auto": "Decide from the target's values",
        "classification": "Each value is a class",
        "regression": "The values are amounts",
    },
    "data.header": {
        "auto": "Decide from the first rows",
        "true": "The first row names the columns",
        "false": "The first row is data",
    },
    "data.date_parts": {
        "season": "The time of year",
        "weekday": "The day of the week",
        "hour": "The time of day",
    },
    "data.decimal": {
        "auto": "Decide from the table",
        "point": "1,234 is a thousand and more",
        "comma": "1,234 is one and a fraction",
    },
    "data.dates": {
        "auto": "Decide from the table",
        "day-first": "01/02/2024 is 1 February",
        "month-first": "01/02/2024 is 2 January",
    },
    "data.separator": {
        "auto": "Decide from the file",
        "comma": "a,b",
        "semicolon": "a;b",
        "tab": "A tab, as in a .tsv file",
        "bar": "a|b",
        "space": "a b",
    },
    "data.rules": {
        "current": "As tables are read today",
        "release-0.1": "As release 0.1 read them",
    },
    "data.normalize": {
        "auto": "The same as standard",
        "standard": "Mean 0 and variance 1",
        "robust": "Centred on the median, and not thrown by outliers",
        "unit": "From 0 to 1",
        "symmetric": "From -1 to 1",
        "root": "A square root, then standard: for faint pixels",
        "none": "The raw values",
    },
    "data.target_scale": {
        "linear": "Learn the target itself",
        "log": "Learn its logarithm",
        "auto": "The logarithm, if it spans three powers of ten",
    },
    "data.split": {
        "auto": "Decide from the table",
        "random": "Hold out rows at random",
        "group": "Hold out whole groups, such as patients",
        "time": "Hold out the latest rows",
    },
    "data.features": {
        "squares": "Each input squared",
        "product": "The product of the two inputs",
        "sines": "sin(2πx) of each input",
    },
    "data.augment": {
        "flip": "Mirror an image left to right",
        "shift": "Move an image a little",
        "rotate": "Turn an image a little",
        "noise": "Add Gaussian noise to the inputs",
    },
    "model.activation": _ACTIVATIONS,
    "model.output_activation": _ACTIVATIONS,
    "model.init": {
        "auto": "kaiming or xavier, to suit the activation",
        **{name: spec.summary for name, spec in INITIALIZERS.items()},
    },
    "optimizer.name": {name: spec.summary for name, spec in OPTIMIZERS.items()},
    "optimizer.schedule": {
        "constant": "The same rate throughout",
        "step": "Multiplied by gamma at fixed epochs",
        "cosine": "Falls smoothly to 0",
        "plateau": "Halved when the validation loss stalls",
    },
    "train.loss": {
        "auto": "Cross-entropy for classes, mse for numbers",
        **{name: spec.summary for name, spec in LOSSES.items()},
    },
    "train.device": {
        "auto": "A CUDA GPU if the work is large enough, or the CPU",
        "cpu": "The processor",
        "cuda": "An NVIDIA GPU",
        "cuda:0": "The first GPU. Type cuda:1 for the second",
        "mps": "Apple's GPU",
    },
    "train.precision": {
        "fp32": "32-bit floats",
        "bf16": "16-bit matrix products, where the hardware has them",
    },
}
