"""Models to train, and what is checked on each."""

import copy
from collections import Counter

import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from opprof import _native
from profiling import profiled


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width), nn.Dropout(0.1)
        )

    def forward(self, x):
        heads = (part.unflatten(-1, (4, -1)).transpose(1, 2) for part in self.qkv(self.ln_1(x)).chunk(3, -1))
        mixed = functional.scaled_dot_product_attention(*heads, dropout_p=0.1, is_causal=True)
        x = x + self.proj(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.ln_2(x))


class SmallGpt(nn.Module):
    def __init__(self, words=200, width=32):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(words, width), nn.Embedding(16, width)
        self.h = nn.ModuleList(Block(width) for _ in range(2))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens):
        x = self.wte(tokens) + self.wpe(torch.arange(tokens.shape[1]))
        for block in self.h:
            x = block(x)
        return functional.linear(self.ln_f(x), self.wte.weight)


def normed_conv(before, after, size, stride=1):
    return [nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)]


class Residual(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.body = nn.Sequential(
            *normed_conv(before, after, 3, stride), nn.ReLU(inplace=True), *normed_conv(after, after, 3)
        )
        self.skip = nn.Sequential(*(normed_conv(before, after, 1, stride) if stride > 1 else []))

    def forward(self, x):
        out = self.body(x)
        out += self.skip(x)
        return out.relu_()


def resnet18(width=64, classes=1000):
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
    return nn.Sequential(
        *(*normed_conv(3, width, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)),
        *map(Residual, widths, widths[1:]),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(widths[-1], classes)),
    )


class Training:
    def __init__(self, model, inputs, targets, logits_of=lambda output: output, **adam_options):
        self.model, self.inputs, self.targets, self.logits_of = model.train(), inputs, targets, logits_of
        self.optimizer = torch.optim.Adam(model.parameters(), **adam_options)

    def step(self):
        self.optimizer.zero_grad()
        logits = self.logits_of(self.model(self.inputs))
        functional.cross_entropy(logits.flatten(0, -2), self.targets.flatten()).backward()
        self.optimizer.step()

    def three_steps(self):
        torch.manual_seed(1)
        for _ in range(3):
            self.step()

    def state(self):
        """Everything that a step may change."""
        parameters = list(self.model.parameters())
        moments = [value for state in self.optimizer.state.values() for value in state.values()]
        tensors = [*parameters, *(each.grad for each in parameters), *self.model.buffers(), *moments]
        return [*tensors, torch.tensor([tensor._version for tensor in tensors]), torch.get_rng_state()]


def small_gpt(**adam_options):
    tokens = torch.randint(200, (2, 16))
    return Training(SmallGpt(), tokens, tokens.roll(1), **adam_options)


def small_resnet(**adam_options):
    return Training(resnet18(width=4, classes=10), torch.randn(2, 3, 40, 40), torch.arange(2), **adam_options)


def bits_of(tensor):
    return tensor.detach().reshape(-1).view(torch.uint8)


def check_reruns_change_nothing(training):
    plain, observed = copy.deepcopy(training), copy.deepcopy(training)
    plain.three_steps()
    expected = plain.state()
    profile = profiled(observed.three_steps, warmup=2, rerun=8)
    for left, right in zip(expected, observed.state(), strict=True):
        assert torch.equal(bits_of(left), bits_of(right))
    writing = (op for op in profile.ops if op.bytes_out and op.name != "torch.tensor")
    workers = sorted(writing, key=lambda op: -op.self_ns)
    assert [op.name for op in workers[:10] if op.runs != 9 * op.calls] == []
    return profile


def counts_by_torch_profiler(function):
    """Its events, less those inside an op that owns its work."""
    with torch.profiler.profile() as theirs:
        function()
    counts, ends_ns = Counter(), Counter()
    # The raw events: its table merges an op with a lone child of the same name.
    events = theirs.profiler.kineto_results.events()
    for event in sorted(events, key=lambda event: (event.start_ns(), -event.end_ns())):
        is_row = not event.is_user_annotation() and not event.name().startswith("autograd::engine::")
        if is_row and event.start_ns() >= ends_ns[event.start_thread_id()]:
            counts[event.name()] += 1
            if _native.aten_has_model(event.name()):
                ends_ns[event.start_thread_id()] = event.end_ns()
    return counts


def totals(profile, figure):
    sums = Counter()
    for record in profile.records:
        sums[record.name] += getattr(record, figure) or 0
    return sums


def check_counts_and_operations(training):
    training.step()
    profile = profiled(training.step)
    calls = totals(profile, "calls")
    # These are compiled calls, which torch.profiler does not see.
    for name in ("torch.tensor", "torch.as_tensor", "Tensor.tolist"):
        del calls[name]
    assert calls == counts_by_torch_profiler(training.step)
    with FlopCounterMode(display=False) as counter:
        training.step()
    expected = {
        str(op).replace(".", "::"): flops for op, flops in counter.get_flop_counts()["Global"].items()
    }
    assert len(expected) >= 3
    assert {name: totals(profile, "flops")[name] for name in expected} == expected
    return profile
