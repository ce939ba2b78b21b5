"""Each finding for models is made for its cause and not once that is mended, and its trial runs."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

torch = pytest.importorskip("torch")

import torch_models as models  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402

from made_limits import LIMITS  # noqa: E402
from opprof.analysis.findings import estimates_of  # noqa: E402
from opprof.model.limits import check_limits  # noqa: E402
from opprof.model.model_run import ModelRun  # noqa: E402
from profiling import profiled  # noqa: E402


def found(kind, function, *, change=lambda contents: contents, **flags):
    contents = replace(profiled(function, **flags).contents, limits=check_limits(LIMITS))
    return [finding for finding in estimates_of(change(contents)) if finding.kind == kind]


def taking(times_ns):
    """Gives each call of these ops a time, and others next to none, so that no verdict rests on the clock."""

    def timed(record):
        time_ns = record.calls * times_ns.get(record.name, 100)
        own_ns = record.calls * 100 if record.relay else time_ns
        counters = {name: value for name, value in record.counters.items() if name != "gil_ns"}
        return record._replace(
            total_ns=time_ns, self_ns=own_ns, program_ns=own_ns, first_ns=None, counters=counters
        )

    return lambda contents: replace(contents, records=tuple(map(timed, contents.records)))


def results_of(experiment):
    for script in (experiment.original, experiment.rewrite):
        torch.manual_seed(0)
        names = {}
        exec(f"{experiment.setup}\n{script}", names)
        yield torch.cat([tensor.detach().float().flatten() for tensor in names["result"]])


def line_of(finding):
    file, _, line = finding.source.rpartition(":")
    with open(file) as source:
        return source.read().splitlines()[int(line) - 1]


@pytest.mark.parametrize("name", ["Adam", "AdamW", "Adagrad"])
def test_an_unfused_optimiser(name):
    def steps(**options):
        model = nn.Linear(300, 300)
        optimizer = getattr(torch.optim, name)(model.parameters(), **options)
        model(torch.ones(300)).sum().backward()
        return lambda: [optimizer.step() for _ in range(3)]

    slow = taking(dict.fromkeys(("aten::addcdiv_", "aten::sqrt", "aten::_foreach_addcdiv_"), 5e6))
    (finding,) = found("optimizer", steps(), change=slow)
    assert "optimizer.step()" in line_of(finding)
    torch.testing.assert_close(*results_of(finding.experiment))
    assert found("optimizer", steps(foreach=True), change=slow)
    assert not found("optimizer", steps(fused=True), change=slow)
    assert not found("optimizer", steps(), change=taking({}))


@pytest.mark.parametrize(
    ("name", "dtype", "is_sparse"), [("Adam", torch.cfloat, False), ("Adagrad", torch.float, True)]
)
def test_an_optimiser_that_cannot_be_fused_is_left_alone(name, dtype, is_sparse):
    weights = [nn.Parameter(torch.ones(300, 300, dtype=dtype)) for _ in range(2)]
    weights[0].grad = torch.ones_like(weights[0])
    weights[1].grad = weights[0].grad.to_sparse() if is_sparse else weights[0].grad
    with pytest.raises(RuntimeError):
        getattr(torch.optim, name)(weights, fused=True).step()
    optimizer = getattr(torch.optim, name)(weights)
    slow = taking(dict.fromkeys(("aten::addcdiv_", "aten::sqrt"), 5e6))
    assert not found("optimizer", lambda: [optimizer.step() for _ in range(3)], change=slow)


def test_channels_first():
    training = models.Training(models.resnet18(16, 10), torch.randn(2, 3, 40, 40), torch.arange(2))
    slow = taking({"aten::convolution": 1e6, "aten::max_pool2d_with_indices": 1e7})
    infer = torch.no_grad()(lambda: training.model(training.inputs))
    for function, is_training in (infer, False), (training.step, True):
        (finding,) = found("channels_last", function, change=slow)
        assert finding.needs_trial == is_training
        torch.testing.assert_close(*results_of(finding.experiment), rtol=1e-4, atol=1e-3)
    (unsure,) = found("channels_last", infer, change=taking({"aten::convolution": 1e6}))
    assert unsure.needs_trial
    training.model.to(memory_format=torch.channels_last)
    assert not found("channels_last", training.step, change=slow)


@pytest.mark.parametrize("is_autocast", [True, False])
def test_emulated_half_precision_is_named_once(is_autocast):
    dtype = torch.float32 if is_autocast else torch.bfloat16
    first, second, x = (
        nn.Linear(64, 64, dtype=dtype),
        nn.Linear(64, 8, dtype=dtype),
        torch.ones(64, 64, dtype=dtype),
    )

    @torch.no_grad()
    def run():
        with torch.autocast("cpu", enabled=is_autocast):
            hidden = first(x)
            second(hidden)

    def on_cpu(emulated, time_ns):
        def change(contents):
            run = replace(contents.models[0] if contents.models else ModelRun(), emulated_dtypes=emulated)
            return replace(taking({"aten::addmm": time_ns})(contents), models=(run,))

        return change

    (finding,) = found("autocast", run, change=on_cpu(("bfloat16",), 1e7), try_fixes=1)
    assert ("autocast off" if is_autocast else ".float()") in finding.advice
    torch.testing.assert_close(*results_of(finding.experiment), rtol=0.02, atol=0)
    assert not found("autocast", run, change=on_cpu((), 1e7))
    assert not found("autocast", run, change=on_cpu(("bfloat16",), 1e3))


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: torch.rand(2, 128, 8), {}, "operands have 3 axes"),
        (lambda: torch.rand(2, 128, 8), {"attn_mask": torch.rand(128, 128)}, "operands have 3 axes"),
        (lambda: torch.rand(1, 2, 8, 128).mT, {"is_causal": True}, "last axis is strided"),
        (lambda: torch.rand(1, 2, 128, 8), {"attn_mask": torch.rand(2, 128, 128)}, "mask has 3 axes"),
        (lambda: torch.rand(1, 2, 128, 8), {"dropout_p": 0.1}, "has no dropout"),
        (lambda: torch.rand(1, 2, 128, 8), {}, "although its shapes suit"),
    ],
)
def test_attention_on_its_fallback(make, options, cause):
    if "operands have 3 axes" in cause and torch.__version__ >= "2.14":
        pytest.skip("this PyTorch gives such operands to the fused kernel")
    x, slow = make(), taking({"aten::_scaled_dot_product_attention_math": 1e7, "aten::bmm": 3e6})
    with sdpa_kernel(SDPBackend.MATH) if "although" in cause else contextlib.nullcontext():
        (finding,) = found(
            "attention", lambda: functional.scaled_dot_product_attention(x, x, x, **options), change=slow
        )
    assert cause in finding.evidence
    before, after = results_of(finding.experiment)
    assert torch.allclose(before, after, atol=1e-5) == (finding.experiment.changes == "rounding")
    names = {}
    exec(finding.experiment.setup, names)
    fixed = profiled(lambda: exec(finding.experiment.rewrite, names))
    assert any("flash" in op.name for op in fixed.ops)
    assert not any("math" in op.name for op in fixed.ops)


def test_fused_or_small_attention_is_left_alone():
    slow = taking({"aten::_scaled_dot_product_attention_math": 1e7, "aten::bmm": 3e6})
    for x in (torch.rand(1, 2, 128, 8), torch.rand(2, 16, 8)):
        assert not found(
            "attention", lambda x=x: functional.scaled_dot_product_attention(x, x, x), change=slow
        )


def test_a_starved_loader():
    def slowly(batch):
        time.sleep(0.01)
        return batch

    def loop():
        for _ in DataLoader(range(10), collate_fn=slowly):
            torch.ones(1)

    def with_loader(**figures):
        def change(contents):
            (run,) = contents.models
            return replace(contents, models=(replace(run, loaders=(replace(run.loaders[0], **figures),)),))

        return change

    # One stall outweighs the steady waits, so the recorded times are only bounded, and made-up ones judged.
    profile = profiled(loop)
    (loader,) = profile.contents.models[0].loaders
    assert loader.batches == 11  # The fetch that ends the loop counts too.
    assert min(loader.longest_wait_ns, (loader.wait_ns - loader.longest_wait_ns) / 9) >= 0.99e7
    assert loader.wait_ns <= loader.loop_ns <= profile.wall_ns
    figures = {"batches": 100, "wait_ns": 6e9, "longest_wait_ns": 1e8, "loop_ns": 1e10}
    (finding,) = found("data_loader", loop, change=with_loader(**figures))
    assert "for _ in DataLoader" in line_of(finding)
    assert "no workers" in finding.evidence
    assert finding.saving_ns == 0.8 * 5.8e9
    assert (
        "Raise num_workers"
        in found("data_loader", loop, change=with_loader(**figures, has_workers=True))[0].advice
    )
    for sound in ({"loop_ns": 1e11}, {"longest_wait_ns": 5.9e9}, {"batches": 10_000}):
        assert not found("data_loader", loop, change=with_loader(**figures | sound))


@pytest.mark.parametrize("runs_model", [False, True])
def test_a_thread_that_only_fetches_ahead_keeps_no_loop_waiting(runs_model):
    layer = nn.ReLU()

    def fetch():
        for batch in DataLoader(range(10), collate_fn=lambda _: layer(torch.ones(1))):
            if runs_model:
                layer(batch + 1)

    with ThreadPoolExecutor(1) as pool:
        contents = profiled(lambda: pool.submit(fetch).result()).contents
    assert any(run.loaders for run in contents.models or ()) == runs_model


def test_gradients_recorded_in_inference():
    training = models.small_gpt()
    model, tokens = training.model, training.inputs

    def validate():
        model.eval()
        for _ in range(3):
            model(tokens).sum().item()

    def train_and_validate():
        model.train()
        training.three_steps()
        validate()

    (finding,) = found("no_grad", validate, record_memory=1)
    assert "model(tokens).sum().item()" in line_of(finding)
    assert "saved activations hold" in finding.evidence
    assert found("no_grad", train_and_validate)
    assert not found("no_grad", torch.no_grad()(validate))
    assert not found("no_grad", torch.inference_mode()(validate))
    # A saliency map needs its graph, and a profile may cover only the forward pass of training.
    assert not found("no_grad", lambda: [model.eval()(tokens).sum().backward() for _ in range(3)])
    assert not found("no_grad", lambda: [model.train()(tokens) for _ in range(3)])
    head = list(model.parameters())[-1]
    assert not found(
        "no_grad", lambda: [torch.autograd.grad(model.eval()(tokens).sum(), head) for _ in range(3)]
    )
