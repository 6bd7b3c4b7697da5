"""The same network in torch.nn, which the engine must agree with.

It is built from the settings, and takes only the names of torch's classes from the catalogue.
"""

import torch
from torch import nn

from mlplab.model.activations import ACTIVATIONS
from mlplab.model.losses import LOSSES

HIDDEN_ACTIVATIONS = [name for name, spec in ACTIVATIONS.items() if spec.hidden]
OUTPUT_ACTIVATIONS = [name for name, spec in ACTIVATIONS.items() if spec.output_range]


def torch_activation(name):
    return eval(ACTIVATIONS[name].module, {"nn": nn})


class Oracle(nn.Module):
    """Starts from the weights of one member of a stack."""

    def __init__(self, stack, member):
        super().__init__()
        model = stack.members[member].model
        self.hidden = model.layers
        state = {
            name: tensor[member].cpu().clone() for name, tensor in stack.network.state().items()
        }
        self.linears, self.norms, self.activations = (
            nn.ModuleList(),
            nn.ModuleList(),
            nn.ModuleList(),
        )
        for index in range(len(self.hidden) + 1):
            matrix = state[f"{index}.linear"]
            linear = nn.Linear(len(matrix) - 1, matrix.shape[1])
            linear.load_state_dict({"weight": matrix[:-1].T, "bias": matrix[-1]})
            self.linears.append(linear)
        for layer in self.hidden:
            self.norms.append(nn.BatchNorm1d(layer.width) if model.batch_norm else nn.Identity())
            self.activations.append(torch_activation(layer.activation))
        self.scale = nn.Parameter(state["0.input_scale"][:, 0]) if model.input_scale else None
        self.output_activation = torch_activation(model.output_activation)
        for index, norm in enumerate(self.norms if model.batch_norm else []):
            norm.weight.data = state[f"{index}.gain"][:, 0]
            norm.bias.data = state[f"{index}.shift"][:, 0]

    def forward(self, x, masks=None):
        x = x if self.scale is None else x * self.scale
        for index, layer in enumerate(self.hidden):
            self.norms[index].train(self.training and len(x) > 1)
            y = self.activations[index](self.norms[index](self.linears[index](x)))
            if masks and index in masks:
                y = y * masks[index]
            x = x + y if layer.residual else y
        return self.output_activation(self.linears[-1](x))

    def in_engine_layout(self, pick=lambda parameter: parameter.detach()):
        named = {} if self.scale is None else {"0.input_scale": pick(self.scale)[:, None]}
        for index, linear in enumerate(self.linears):
            named[f"{index}.linear"] = torch.cat([pick(linear.weight).T, pick(linear.bias)[None]])
        for index, (norm, activation) in enumerate(zip(self.norms, self.activations, strict=True)):
            if isinstance(norm, nn.BatchNorm1d):
                named[f"{index}.gain"] = pick(norm.weight)[:, None]
                named[f"{index}.shift"] = pick(norm.bias)[:, None]
            if isinstance(activation, nn.PReLU):
                named[f"{index}.slope"] = pick(activation.weight)[:, None]
        return named


def torch_optimizer(settings, parameters, **options):
    if settings.spec.has_momentum:
        options["momentum"] = settings.momentum
    if settings.spec.has_beta2:
        options["betas"] = 0.9, settings.beta2
    kind = getattr(torch.optim, settings.spec.torch_name)
    return kind(parameters, lr=settings.lr, weight_decay=settings.weight_decay, **options)


def torch_loss(outputs, labels, train, data):
    name = train.loss
    if name == "auto":
        name = "cross_entropy" if data.classes else "mse"
    kind = getattr(nn, LOSSES[name].torch_name)
    if not data.classes:
        return kind()(outputs[:, 0], labels)
    weights = (
        1 / torch.tensor(data.class_shares) if train.class_weights else torch.ones(data.outputs)
    )
    if LOSSES[name].takes_logits:
        return kind(weights, label_smoothing=train.label_smoothing)(outputs, labels)
    targets = torch.eye(data.outputs)[labels].lerp(
        torch.tensor(1 / data.outputs), train.label_smoothing
    )
    losses = kind(reduction="none")(outputs, targets).mean(1)
    return losses @ weights[labels] / weights[labels].sum()
