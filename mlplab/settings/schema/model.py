"""The [model] section of the settings."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from mlplab.errors import InputError
from mlplab.model.activations import ACTIVATIONS, ALIASES
from mlplab.model.architecture import Architecture, HiddenLayer, describe
from mlplab.model.initializers import INITIALIZERS
from mlplab.settings.fields import Choice, ListOf, Number, Section, Share, Values, Whole, setting
from mlplab.settings.schema.data import for_images

# The choices come from the catalogue in `mlplab.model`, which a type checker cannot follow.
if TYPE_CHECKING:
    ActivationName = str
    OutputActivationName = str
    InitializerName = str
else:
    ActivationName = Literal[*(name for name, spec in ACTIVATIONS.items() if spec.hidden), *ALIASES]
    OutputActivationName = Literal[
        *(name for name, spec in ACTIVATIONS.items() if spec.output_range)
    ]
    InitializerName = Literal["auto", *INITIALIZERS]

MAX_LAYERS = 200


def _uses_init_std(values: Values) -> bool:
    return values["model.init"] in INITIALIZERS and INITIALIZERS[values["model.init"]].uses_init_std


class ModelSettings(Section):
    """[model]: the network's layers and initial weights."""

    hidden: ListOf[Annotated[Whole, Field(ge=1, le=10**7)]] = setting(
        (64, 64),
        "Units in each hidden layer. With no layers, the model is linear.",
        label="units",
        synonyms="hidden layers, neurons, nodes, width, depth, architecture",
        basic=True,
        usual="1 to 4 layers; 128 to 1024 units for images",
        max_length=MAX_LAYERS,
    )
    activation: Choice[ActivationName] | tuple[Choice[ActivationName], ...] = setting(
        "relu",
        "Activation function, the non-linearity after each layer: one for all layers, or one each.",
        synonyms="activation function, nonlinearity, ReLU, tanh, sigmoid, GELU",
        basic=True,
        usual="relu",
    )
    dropout: Share | tuple[Share, ...] = setting(
        0.0,
        "Dropout rate, the share of units dropped at random in training: one for all layers, or one"
        " each.",
        synonyms="regularization, regularisation",
        basic=True,
        usual="0, or 0.2 to 0.5",
        steerable=True,
        stackable=True,
    )
    batch_norm: StrictBool = setting(
        False,
        "Batch normalization: rescales each unit over the batch, before its activation.",
        synonyms="batchnorm, batch normalization, batch normalisation",
    )
    residual: StrictBool = setting(
        False,
        "Residual (skip) connections: a layer as wide as the one before adds its input to its"
        " output.",
        synonyms="skip connections, ResNet",
    )
    input_scale: StrictBool = setting(
        False,
        "A learnt factor on each input. With optimizer.input_l1, it switches off useless inputs.",
    )
    output_activation: Choice[OutputActivationName] = setting(
        "linear",
        "Activation of the output layer. Cross-entropy applies softmax itself, and a number may"
        " have any value, so the outputs usually need none.",
        label="output",
        synonyms="softmax",
        usual="linear",
    )
    init: Choice[InitializerName] = setting(
        "auto",
        "Initialization, how the first weights are drawn: auto suits the activation, torch is"
        " nn.Linear's own.",
        synonyms="weight initialization, weight initialisation, Xavier, Glorot, Kaiming, He",
        usual="kaiming for ReLU, xavier for tanh and sigmoid",
        stackable=True,
    )
    init_std: Number = setting(
        0.01,
        "Standard deviation of the initial weights, when init is normal or uniform.",
        log=True,
        gt=0,
        le=1e6,
        stackable=True,
        applies=_uses_init_std,
    )
    patches: Number = setting(
        0.0,
        "For images: each unit of the first hidden layer also starts with weights of this length on"
        " one small patch, so that it looks for local detail; 0 for none.",
        usual="0, or about 15 with batch norm",
        ge=0,
        le=1e6,
        stackable=True,
        applies=for_images,
    )

    @model_validator(mode="after")
    def _lists_match_the_layers(self) -> Self:
        for name, values in (("activation", self.activation), ("dropout", self.dropout)):
            if isinstance(values, tuple) and len(values) != len(self.hidden):
                raise InputError(
                    f"model.{name} lists {len(values)}, but model.hidden lists"
                    f" {len(self.hidden)}. Give one value, or one for each layer.",
                    f"model.{name}",
                )
        return self

    @property
    def layers(self) -> list[HiddenLayer]:
        """The hidden layers, with the shared settings spelt out for each."""
        layers = []
        for index, width in enumerate(self.hidden):
            name = self.activation if isinstance(self.activation, str) else self.activation[index]
            dropout = self.dropout[index] if isinstance(self.dropout, tuple) else self.dropout
            residual = self.residual and index > 0 and self.hidden[index - 1] == width
            layers.append(HiddenLayer(width, ALIASES.get(name, name), dropout, residual))
        return layers

    def architecture(self, inputs: int, outputs: int) -> Architecture:
        """Return the network that these settings give for data of this shape."""
        return describe(
            inputs,
            self.layers,
            outputs,
            input_scale=self.input_scale,
            batch_norm=self.batch_norm,
            output_activation=self.output_activation,
            init=self.init,
            init_std=self.init_std,
        )

    def parameter_counts(self, inputs: int, outputs: int) -> list[int]:
        """Return the number of parameters in each hidden layer, then in the output layer."""
        return [layer.parameter_count for layer in self.architecture(inputs, outputs)]
