"""TDP's equations taken literally, in float64, and how much quicker the real one is."""

import numpy as np
import torch
import typer
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cbof.benchmarks.support.timing import hardware, median_seconds
from cbof.model import TaskDrivenPooling
from cbof.model.tdp.multi import SMOOTHING

Array = NDArray[np.float64]


class LiteralTdp:
    """For maps m x K x N, which it does not normalise, and labels from 0."""

    def __init__(self, lam: float, gamma: float, mu: float, iterations: int) -> None:
        self.lam, self.gamma, self.mu, self.iterations = lam, gamma, mu, iterations

    def fit_transform(self, maps: Array, labels: NDArray[np.int64]) -> Array:
        self.maps, self.targets = maps, np.eye(labels.max() + 1)[labels]
        self.pooled = np.array([self.equation_9(v) for v in maps])
        for _ in range(self.iterations):
            self.fit_classifier()
            self.fit_pooled()
        return self.pooled

    def transform(self, maps: Array) -> Array:
        pooled = [self.equation_9(v) for v in maps]
        for _ in range(self.iterations):
            labels = (np.array(pooled) @ self.w + self.b).argmax(1)
            pooled = list(map(self.equation_4, maps, np.eye(len(self.b))[labels]))
        return np.array(pooled)

    def fit_classifier(self, coupling: Array | float = 0.0) -> None:
        phi, (m, k) = self.pooled, self.pooled.shape
        h = np.eye(m) - 1 / m
        normal = phi.T @ h @ phi + self.mu * np.eye(k) + coupling
        self.w = np.linalg.solve(normal, phi.T @ h @ self.targets)
        self.b = (self.targets - phi @ self.w).mean(0)

    def fit_pooled(self) -> None:
        self.pooled = np.array(list(map(self.equation_4, self.maps, self.targets)))

    def equation_1(self) -> float:
        fit = ((self.pooled @ self.w + self.b - self.targets) ** 2).sum()
        near = ((np.einsum("mkn,mk->mn", self.maps, self.pooled) - 1) ** 2).sum()
        size = self.gamma * (self.pooled**2).sum()
        return float(fit + self.mu * (self.w**2).sum() + self.lam * (near + size))

    def equation_4(self, v: Array, f: Array) -> Array:
        left = self.w @ self.w.T + self.lam * (v @ v.T) + self.lam * self.gamma * np.eye(len(v))
        return np.asarray(np.linalg.solve(left, self.w @ (f - self.b) + self.lam * v.sum(1)))

    def equation_9(self, v: Array) -> Array:
        return np.asarray(np.linalg.solve(v @ v.T + self.gamma * np.eye(len(v)), v.sum(1)))


def algorithm_1(tasks: list[LiteralTdp], beta: float, iterations: int) -> None:
    """mTDP, from tasks that are already fitted."""
    for _ in range(iterations):
        joint = np.hstack([task.w for task in tasks])
        directions, squares, _ = np.linalg.svd(joint @ joint.T + SMOOTHING * np.eye(len(joint)))
        for task in tasks:
            task.fit_pooled()
            task.fit_classifier(beta / 2 * directions @ np.diag(squares**-0.5) @ directions.T)


def main(images: int = 170, channels: int = 512, positions: int = 196, classes: int = 17) -> None:
    """Time a fit and a transform on random maps. The default shape is VGG's at 224 px."""
    maps = np.random.default_rng(0).standard_normal((images, channels, positions)).clip(0)
    maps /= np.linalg.norm(maps, axis=1, keepdims=True)
    labels, as_given = np.arange(images) % classes, torch.from_numpy(maps).float()
    literal, ours = LiteralTdp(1, 10, 0.1, 10), TaskDrivenPooling()
    contestants = {
        "literal": lambda: (literal.fit_transform(maps, labels), literal.transform(maps)),
        "ours": lambda: (ours.fit_transform(as_given, labels), ours.transform(as_given)),
    }
    torch.set_num_threads(1)
    with threadpool_limits(1):
        seconds = median_seconds(contestants, rounds=1, calls=1)
    difference = np.abs(ours.weights.numpy() - literal.w).max() / np.abs(literal.w).max()
    print(hardware())
    print(
        f"literal {seconds['literal']:.2f} s, ours {seconds['ours']:.2f} s: "
        f"{seconds['literal'] / seconds['ours']:.1f} times as fast, within {difference:.0e}"
    )


if __name__ == "__main__":
    typer.run(main)
