"""The same network in torch.nn, which the engine must agree with."""

import torch
from torch import nn

ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "prelu": nn.PReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "linear": nn.Identity,
}


class Oracle(nn.Module):
    """Starts from one member's weights."""

    def __init__(self, network, member):
        super().__init__()
        self.hidden = network.hidden
        state = {name: tensor[member].cpu().clone() for name, tensor in network.state().items()}
        self.linears, self.norms, self.bends = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for index in range(len(self.hidden) + 1):
            matrix = state[f"{index}.linear"]
            linear = nn.Linear(len(matrix) - 1, matrix.shape[1])
            linear.load_state_dict({"weight": matrix[:-1].T, "bias": matrix[-1]})
            self.linears.append(linear)
        for layer in self.hidden:
            self.norms.append(nn.BatchNorm1d(layer.width) if network.batch_norm else nn.Identity())
            self.bends.append(ACTIVATIONS[layer.activation]())
        for index, norm in enumerate(self.norms if network.batch_norm else []):
            norm.weight.data = state[f"{index}.gain"][:, 0]
            norm.bias.data = state[f"{index}.shift"][:, 0]

    def forward(self, x, masks=None):
        for index, layer in enumerate(self.hidden):
            self.norms[index].train(self.training and len(x) > 1)
            y = self.bends[index](self.norms[index](self.linears[index](x)))
            if masks and index in masks:
                y = y * masks[index]
            x = x + y if layer.residual else y
        return self.linears[-1](x)

    def in_engine_layout(self, pick=lambda parameter: parameter.detach()):
        named = {}
        for index, linear in enumerate(self.linears):
            named[f"{index}.linear"] = torch.cat([pick(linear.weight).T, pick(linear.bias)[None]])
        for index, (norm, bend) in enumerate(zip(self.norms, self.bends, strict=True)):
            if isinstance(norm, nn.BatchNorm1d):
                named[f"{index}.gain"] = pick(norm.weight)[:, None]
                named[f"{index}.shift"] = pick(norm.bias)[:, None]
            if isinstance(bend, nn.PReLU):
                named[f"{index}.slope"] = pick(bend.weight)[:, None]
        return named


def torch_optimizer(settings, parameters, fused=None):
    shared = {"lr": settings.lr, "weight_decay": settings.weight_decay, "fused": fused}
    if settings.name == "sgd":
        return torch.optim.SGD(parameters, momentum=settings.momentum, **shared)
    return {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[settings.name](
        parameters, **shared
    )


def torch_loss(outputs, labels, train, data):
    if data.task == "regression":
        return nn.functional.mse_loss(outputs[:, 0], labels)
    weights = 1 / torch.tensor(data.class_shares) if train.class_weights else None
    return nn.functional.cross_entropy(
        outputs, labels, weights, label_smoothing=train.label_smoothing
    )
