"""Builds batches from lists, and trains a linear model on them."""

import numpy as np
import torch


def main() -> object:
    torch.manual_seed(0)
    rows = np.random.default_rng(0).random((2000, 256)).tolist()
    batches = [torch.tensor(rows) for _ in range(25)]
    model = torch.nn.Linear(256, 1024)
    for batch in batches * 2:
        model(batch).square().mean().backward()
    return float(model.weight.grad.sum())


if __name__ == "__main__":
    print(main())
