"""A CANDLE-style model: a small network that tells three interleaved spirals apart.

It needs only numpy, and makes its own data.
"""

import argparse
import time
from types import SimpleNamespace

import numpy as np

CLASSES = 3
# Each activation, and its slope in terms of its own output.
ACTIVATIONS = {
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "sigmoid": (lambda x: 0.5 + 0.5 * np.tanh(x / 2), lambda y: y * (1 - y)),
    "tanh": (np.tanh, lambda y: 1 - y**2),
}


def sgd(gradient, mean, square, step):
    mean[:] = 0.9 * mean + gradient
    return mean


def rmsprop(gradient, mean, square, step):
    square[:] = 0.9 * square + 0.1 * gradient**2
    return gradient / (np.sqrt(square) + 1e-7)


def adam(gradient, mean, square, step):
    mean[:] = 0.9 * mean + 0.1 * gradient
    square[:] = 0.999 * square + 0.001 * gradient**2
    return mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-7)


OPTIMIZERS = {"sgd": sgd, "rmsprop": rmsprop, "adam": adam}


def initialize_parameters():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--batch_size", type=int, default=64)
    parser.add_argument("--dense", type=int, nargs="+", default=[32, 32])
    parser.add_argument("--activation", choices=ACTIVATIONS, default="relu")
    parser.add_argument("--optimizer", choices=OPTIMIZERS, default="adam")
    parser.add_argument("--learning_rate", type=float, default=0.005)
    parser.add_argument("--rng_seed", type=int, default=1)
    parser.add_argument("--timeout", type=int, default=-1)
    return vars(parser.parse_args())


def spirals(count, rng):
    labels = rng.integers(CLASSES, size=count)
    radius = rng.uniform(0.1, 2, count)
    angle = 3 * radius + 2 * np.pi * labels / CLASSES + rng.normal(0, 0.35, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), labels


class Network:
    def __init__(self, sizes, activation, rng):
        self.activate, self.slope = ACTIVATIONS[activation]
        # The last row of each layer's matrix holds its biases.
        self.layers = [
            rng.normal(0, np.sqrt(2 / inputs), (inputs + 1, sizes[index + 1]))
            for index, inputs in enumerate(sizes[:-1])
        ]

    def forward(self, points):
        """Each layer's input, and the logarithm of each class's probability."""
        inputs = [points]
        for layer in self.layers[:-1]:
            inputs.append(self.activate(inputs[-1] @ layer[:-1] + layer[-1]))
        scores = inputs[-1] @ self.layers[-1][:-1] + self.layers[-1][-1]
        return inputs, scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def gradients(self, points, labels):
        inputs, logs = self.forward(points)
        error = (np.exp(logs) - np.eye(CLASSES)[labels]) / len(labels)
        gradients = []
        for layer in reversed(self.layers):
            below = inputs.pop()
            gradients.insert(0, np.vstack([below.T @ error, error.sum(axis=0)]))
            error = error @ layer[:-1].T * self.slope(below)
        return gradients

    def evaluate(self, points, labels):
        logs = self.forward(points)[1]
        return -logs[np.arange(len(labels)), labels].mean(), (logs.argmax(axis=1) == labels).mean()


def run(params):
    started = time.monotonic()
    rng = np.random.default_rng(params["rng_seed"])
    (points, labels), validation = spirals(3000, rng), spirals(1000, rng)
    network = Network([2, *params["dense"], CLASSES], params["activation"], rng)
    optimizer = OPTIMIZERS[params["optimizer"]]
    moments = [np.zeros((2, *layer.shape)) for layer in network.layers]
    history = {"loss": [], "accuracy": [], "val_loss": [], "val_accuracy": []}
    step = 0
    for epoch in range(1, params["epochs"] + 1):
        order = rng.permutation(len(labels))
        for start in range(0, len(order), params["batch_size"]):
            batch, step = order[start : start + params["batch_size"]], step + 1
            for index, gradient in enumerate(network.gradients(points[batch], labels[batch])):
                direction = optimizer(gradient, *moments[index], step)
                network.layers[index] -= params["learning_rate"] * direction
        scores = [*network.evaluate(points, labels), *network.evaluate(*validation)]
        for index, series in enumerate(history.values()):
            series.append(float(scores[index]))
        print(f"Epoch {epoch}/{params['epochs']}")
        print(" - " + " - ".join(f"{name}: {series[-1]:.4f}" for name, series in history.items()))
        if 0 < params["timeout"] < time.monotonic() - started:
            break
    return SimpleNamespace(history=history)


if __name__ == "__main__":
    run(initialize_parameters())
