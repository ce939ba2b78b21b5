"""Programs that were written after the rules, and on which the rules were not tuned."""

import numpy as np
import pandas as pd
import scipy.fft
import scipy.linalg
import scipy.ndimage
import torch
from advice.registry import slow, sound
from advice.slow_programs import uniform
from scipy.linalg import inv


class Particles:
    def __init__(self, count: int) -> None:
        self.velocity = uniform(count, 3)
        self.history = np.zeros((0, 600))

    def energy(self) -> np.ndarray:
        squares = self.velocity * self.velocity  # here
        return np.mean(squares, 1)  # here

    def energy_fixed(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.velocity, self.velocity) / 3

    def remember(self, row: np.ndarray) -> None:
        self.history = np.vstack([self.history, row])  # here


@slow("short_axis", "product")
def kinetic_energy() -> object:
    particles = Particles(300_000)
    return [particles.energy()[0] for _ in range(50)]


def kinetic_energy_fixed() -> object:
    particles = Particles(300_000)
    return [particles.energy_fixed()[0] for _ in range(50)]


@slow("growth")
def stacked_history() -> object:
    particles = Particles(600)
    for step in range(1500):
        particles.remember(particles.velocity[:, 0] * step)
    return particles.history


def stacked_history_fixed() -> object:
    particles = Particles(600)
    return np.vstack([particles.velocity[:, 0] * step for step in range(1500)])


@slow("conversion")
def bins_of_events() -> object:
    edges = np.sort(uniform(800_000)).astype(np.float32)
    return [edges.searchsorted(moment) for moment in uniform(700)]  # here


def bins_of_events_fixed() -> object:
    edges = np.sort(uniform(800_000)).astype(np.float32).astype(np.float64)
    return [edges.searchsorted(moment) for moment in uniform(700)]


@slow("conversion")
def weights_in_nested_lists() -> object:
    weights = uniform(200, 200).tolist()
    state = uniform(200)
    for _ in range(250):
        state = np.tanh(np.dot(weights, state) / 200)  # here
    return state


def weights_in_nested_lists_fixed() -> object:
    weights = np.array(uniform(200, 200).tolist())
    state = uniform(200)
    for _ in range(250):
        state = np.tanh(np.dot(weights, state) / 200)
    return state


@slow("inverse")
def ridge_path() -> object:
    samples, targets = uniform(900, 500), uniform(900)
    gram, moments = samples.T @ samples, samples.T @ targets
    path = []
    for penalty in np.logspace(-1, 2, 25):
        path.append(inv(gram + penalty * np.eye(500)).dot(moments))  # here
    return path


def ridge_path_fixed() -> object:
    samples, targets = uniform(900, 500), uniform(900)
    gram, moments = samples.T @ samples, samples.T @ targets
    return [scipy.linalg.solve(gram + penalty * np.eye(500), moments) for penalty in np.logspace(-1, 2, 25)]


@slow("sort")
def top_tokens() -> object:
    logits = torch.from_numpy(uniform(60, 50_000).astype(np.float32))
    chosen = []
    for row in logits:
        chosen.append(torch.argsort(row, descending=True)[:5])  # here
    return chosen


def top_tokens_fixed() -> object:
    logits = torch.from_numpy(uniform(60, 50_000).astype(np.float32))
    return [torch.topk(row, 5).indices for row in logits]


@slow("product")
def attention_scores_by_broadcast() -> object:
    queries, keys = torch.ones(2, 256, 128)
    for _ in range(30):
        scores = (queries.unsqueeze(1) * keys.unsqueeze(0)).sum(-1)  # here
    return scores


def attention_scores_by_broadcast_fixed() -> object:
    queries, keys = torch.ones(2, 256, 128)
    for _ in range(30):
        scores = queries @ keys.T
    return scores


@slow("product_order")
def weighted_rows() -> object:
    design, weights = uniform(1500, 200), uniform(1500)
    for _ in range(20):
        weighted = np.diag(weights) @ design  # here
        weights = weights + weighted[:, 0] / 100
    return weighted


def weighted_rows_fixed() -> object:
    design, weights = uniform(1500, 200), uniform(1500)
    for _ in range(20):
        weighted = weights[:, None] * design
        weights = weights + weighted[:, 0] / 100
    return weighted


@slow("fft_length")
def phase_correlation() -> object:
    frames = uniform(12, 509, 1013)
    return [np.abs(scipy.fft.rfft2(frame)[0, 0]) for frame in frames]  # here


def phase_correlation_fixed() -> object:
    frames = uniform(12, 509, 1013)
    return [np.abs(scipy.fft.rfft2(frame, (512, 1024))[0, 0]) for frame in frames]


@slow("power")
def lennard_jones() -> object:
    ratio = uniform(400, 400) - 2
    total = 0.0
    for _ in range(15):
        potential = 4 * (ratio**12 - ratio**6)  # here
        total += potential.sum()
    return total


def lennard_jones_fixed() -> object:
    ratio = uniform(400, 400) - 2
    total = 0.0
    for _ in range(15):
        square = ratio * ratio
        sixth = square * square * square
        total += (4 * (sixth * sixth - sixth)).sum()
    return total


@slow("callback")
def centred_by_customer() -> object:
    sales = pd.DataFrame({"customer": np.arange(40_000) % 4000, "amount": uniform(40_000)})
    return sales.groupby("customer")["amount"].transform(lambda part: part - part.mean())  # here


def centred_by_customer_fixed() -> object:
    sales = pd.DataFrame({"customer": np.arange(40_000) % 4000, "amount": uniform(40_000)})
    return sales["amount"] - sales.groupby("customer")["amount"].transform("mean")


@slow("slice_gradient")
def loss_by_column() -> object:
    outputs = torch.ones(2048, 400, requires_grad=True)
    loss = sum(outputs[:, task].square().mean() for task in range(400))  # here
    loss.backward()
    return outputs.grad


def loss_by_column_fixed() -> object:
    outputs = torch.ones(2048, 400, requires_grad=True)
    loss = sum(column.square().mean() for column in outputs.unbind(1))
    loss.backward()
    return outputs.grad


@sound
def column_extremes() -> object:
    table = uniform(200, 5000)
    return [table.max(axis=0) for _ in range(400)]


@sound
def solves_with_new_matrices() -> object:
    systems, loads = uniform(12, 500, 500) + 500 * np.eye(500), uniform(12, 500)
    return [scipy.linalg.solve(system, load) for system, load in zip(systems, loads, strict=True)]


@sound
def blurred_frames() -> object:
    return [scipy.ndimage.gaussian_filter(frame, 3)[0, 0] for frame in uniform(30, 400, 400)]


@sound
def medians() -> object:
    return [np.median(row) for row in uniform(40, 300_000)]


@sound
def gamma_curve() -> object:
    image = uniform(300, 300)
    return [(image**2.2)[0, 0] for _ in range(200)]


@sound
def gradient_descent() -> object:
    inputs, targets = torch.ones(512, 256), torch.ones(512, 256)
    weights = torch.zeros(256, 256, requires_grad=True)
    for _ in range(100):
        loss = torch.nn.functional.mse_loss(inputs @ weights, targets)
        (gradient,) = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            weights.sub_(gradient, alpha=0.1)
    return weights


@sound
def sorted_table() -> object:
    frame = pd.DataFrame({"time": uniform(600_000), "value": np.arange(600_000)})
    return [frame.sort_values("time") for _ in range(4)]
