"""A CADA-VAE step in eager PyTorch, written plainly from Eq. 2 to 5."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


def _copied(perceptron: Any) -> Any:
    layers = []
    for dense in (perceptron.hidden, perceptron.last):
        kernel, bias = dense.get_weights()
        layers.append(torch.nn.Linear(*kernel.shape))
        layers[-1].load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
    return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])


class TorchCadaVAE:
    """Starts from a copy of a paper-recipe model's weights. Takes features already scaled."""

    def __init__(self, model: Any, weights: Mapping[str, float]) -> None:
        self.encoders = [_copied(model.feature_encoder), _copied(model.attribute_encoder)]
        self.decoders = [_copied(model.feature_decoder), _copied(model.attribute_decoder)]
        self.attributes, self.weights = torch.tensor(model.classes.attributes), weights
        parameters = [p for net in self.encoders + self.decoders for p in net.parameters()]
        self.optimizer = torch.optim.Adam(
            parameters, model.settings.learning_rate, amsgrad=model.settings.amsgrad, fused=True
        )

    def loss(self, features: np.ndarray, labels: np.ndarray, noise: Any = None) -> Any:
        """`noise` is `[2, rows, 1]`: the sampler's draws for each modality."""
        noise = torch.randn(2, len(labels), 1) if noise is None else torch.tensor(noise)
        inputs = [torch.as_tensor(features), self.attributes[labels]]
        means, logs = zip(
            *(encode(x).chunk(2, 1) for encode, x in zip(self.encoders, inputs, strict=True)),
            strict=True,
        )
        total = 0
        for i in range(2):
            latent = means[i] + noise[i] * logs[i].exp()
            total += self.weights["kl"] * (logs[i].exp() + means[i] ** 2 - 1 - logs[i]).sum() / 2
            for j in range(2):
                error = (self.decoders[j](latent) - inputs[j]).abs().sum()
                total += error if i == j else self.weights["cross"] * error
        squares = (means[0] - means[1]) ** 2 + ((logs[0] / 2).exp() - (logs[1] / 2).exp()) ** 2
        return total + self.weights["wasserstein"] * squares.sum(1).sqrt().sum()

    def step(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.optimizer.zero_grad()
        self.loss(features, labels).backward()
        self.optimizer.step()
