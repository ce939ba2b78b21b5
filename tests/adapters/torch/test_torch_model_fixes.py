"""A model finding's code can be pasted into its program, and its experiment runs under `try_fixes`.

The rules see made-up times, so that load does not decide which findings there are. The trials are real.
"""

import runpy
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from made_limits import judged  # noqa: E402
from opprof import profiler  # noqa: E402
from opprof.analysis.findings import estimates_of, findings_of  # noqa: E402
from opprof.model.frozen import FrozenDict  # noqa: E402
from opprof.model.model_run import ModelRun  # noqa: E402
from tried_programs import AMPLE_TIME, written  # noqa: E402

HEAD = "import torch\nfrom torch import nn, optim\ntorch.manual_seed(0)\n"
SLOW_OPS = {
    "optimizer": ("addcdiv_", "sqrt", "_foreach_addcdiv_"),
    "channels_last": ("convolution", "max_pool2d_with_indices"),
    "autocast": ("addmm",),
    "attention": ("bmm", "_scaled_dot_product_attention_math"),
    "threads": ("addmm", "matmul"),
    "slice_gradient": ("select_backward",),
    "no_grad": (),
}

TRAINING = """
    net, other = nn.Linear(300, 300), nn.Linear(2, 2)
    {}
    for _ in range(3):
        net(torch.ones(300)).square().sum().backward()
        opt.step()
    result = net.weight
"""
IMAGES = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Conv2d(16, 16, 3), nn.MaxPool2d(2), nn.Conv2d(16, 16, 3))

        def forward(self, x):
            return self.body(x).reshape(len(x), -1)

    {}
    with torch.no_grad():
        result = net(torch.rand(4, 16, 64, 64))
"""
LAYERS = "nn.Conv2d(16, 16, 3), nn.MaxPool2d(2), nn.Sequential(nn.Conv2d(16, 16, 3))"
HALF = """
    net = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 64))
    def infer():
        return net(torch.rand(128, 128))
    {}
        result = infer().float()
"""
# Autocast keeps the weights that it has cast, so these casts are few.
CACHED = """
    net = nn.Sequential(*(nn.Linear(64, 64) for _ in range(12)))
    with torch.autocast("cpu"):
        for _ in range(30):
            result = net(torch.rand(64, 64))
    result = result.float()
"""
INFERENCE = """
    net = nn.Sequential(*(nn.Linear(4, 4) for _ in range(20))).eval()
    for _ in range(3):
        result = net(
            torch.ones(4)
        )
    {}
"""
SLICES = """
    x = nn.Parameter(torch.rand(40, 4, 256))
    scales, opt = [2.0] * 40, optim.SGD([x], lr=0.1)
    for epoch in range(2):
        total = 0
        {}
        total.sum().backward()
        opt.step()
    result = x
"""
EACH = "for t in range(40):"
ATTENTION = "x = torch.rand(4, 256, 32)\nresult = nn.functional.scaled_dot_product_attention(x, x, x)"
PRODUCT = "result = nn.Linear(500, 500)(torch.rand(500, 500))"
NUMPY_PRODUCT = "import numpy as np\nresult = np.ones((400, 400)) @ np.ones((400, 400))"

CASES = []


def case(kind, program, *lines, code=None):
    """`code` is a part of the finding's, if it has any."""
    CASES.append((kind, textwrap.dedent(program).format("\n".join(lines)), code))


case("optimizer", TRAINING, "opt = optim.AdamW(net.parameters(), lr=0.01)", code="lr=0.01, fused=True)")
case(
    "optimizer", TRAINING, "opt = optim.Adam(", "net.parameters(), foreach=True", ")", code="(), fused=True)"
)
case(
    *(
        "optimizer",
        TRAINING,
        "b = optim.Adam(other.parameters())",
        "opt: object = optim.Adam(net.parameters())",
    ),
    code="# in place of line 7:\nopt: object = optim.Adam(net.parameters(), fused=True)",
)
case("optimizer", TRAINING, "opt = optim.Adam(net.parameters(), **{'foreach': True})")
case("optimizer", TRAINING, "opt = getattr(optim, 'Adam')(net.parameters())")
case("optimizer", TRAINING, "opt = optim.Adam(net.parameters())", "opt.load_state_dict(opt.state_dict())")
case("channels_last", IMAGES, "net = Net()", "nn.utils.parameters_to_vector(net.parameters())")
case("channels_last", IMAGES, "net = Net()", "if 0: import safetensors; safetensors.torch.save_file()")
case("channels_last", IMAGES, "net = Net().eval()", code="Net().to(memory_format=torch.channels_last).eval()")
case("channels_last", IMAGES, f"net = nn.Sequential({LAYERS})", code="3))).to(memory_format")
case("channels_last", IMAGES.replace("reshape", "view"), "net = Net()")
case("autocast", HALF, "with torch.no_grad(), torch.autocast('cpu'):", code="('cpu', enabled=False):")
case("autocast", HALF, "with torch.amp.autocast('cpu', enabled=True):", code="('cpu', enabled=False):")
case("autocast", HALF, "with torch.autocast('cpu', None, True):")
case(
    "autocast",
    HALF + '    def unused():\n        with torch.autocast("cpu"): pass\n',
    "with torch.autocast('cpu', cache_enabled=False):",
)
case(
    "autocast",
    HALF,
    "with torch.autocast('cpu' if net else 'cuda', cache_enabled=False):",
    code="cache_enabled=False, enabled=False):",
)
case("autocast", CACHED, code="enabled=False")
case("no_grad", INFERENCE, code="with torch.no_grad():\n    result = net(torch.ones(4))")
case("no_grad", INFERENCE, "if False: result.sum().backward()")
case("slice_gradient", SLICES, EACH, "        total += x[t].tanh() * x[t - 1]", code="x_slices[t - 1]")
case("slice_gradient", SLICES, "total = sum(x[t].tanh() for t in range(40))", code="x_slices[t]")
case("slice_gradient", SLICES, EACH, "        h = x * t", "        total += scales[t] * h[0]")
case("slice_gradient", SLICES, EACH, "        if x is not None: total += x[t].tanh()")
case("slice_gradient", SLICES, EACH, "        if x is not None and t < len(x): total += x[t].tanh()")
case("slice_gradient", SLICES, EACH, "        if not (t > 50 or x is None): total += x[t].tanh()")
case("slice_gradient", SLICES, "for t in [(i, 0) for i in range(40)]:", "        total += x[t].tanh()")


def with_made_up_times(contents, kind):
    def timed(record):
        is_slow = record.name.removeprefix("aten::") in SLOW_OPS[kind]
        time_ns = record.calls * (1e7 if is_slow else 100)
        own_ns = record.calls * 100 if record.relay else time_ns
        counters = {name: n for name, n in record.counters.items() if not name.startswith(("gil_", "pool_"))}
        if kind == "threads":
            counters |= {"pool_calls": record.calls, "pool_threads": record.calls}
        times = {"total_ns": time_ns, "self_ns": own_ns, "program_ns": own_ns, "first_ns": None}
        return record._replace(**times, histogram=None, counters=FrozenDict(counters))

    run = replace(contents.models[0] if contents.models else ModelRun(), emulated_dtypes=("bfloat16",))
    records, limits = tuple(map(timed, contents.records)), judged().contents.limits
    return replace(contents, records=records, samples=None, limits=limits, models=(run,))


def profiled_program(folder, kind, text, **flags):
    path = written(folder, HEAD + textwrap.dedent(text))
    with profiler.profile(**flags):
        result = runpy.run_path(str(path))["result"]
    return path, result, with_made_up_times(profiler.result().contents, kind)


@pytest.mark.parametrize(
    ("kind", "text", "code"), CASES, ids=[f"{case[0]}{at}" for at, case in enumerate(CASES)]
)
def test_the_code_can_be_pasted_or_there_is_none(kind, text, code, tmp_path):
    path, expected, contents = profiled_program(tmp_path, kind, text)
    (finding,) = findings_of(contents)
    assert finding.kind == kind
    if code is None:
        assert (finding.code, finding.edits) == (None, ())
        return
    assert code in finding.code
    _, actual, mended = profiled_program(tmp_path, kind, finding.pasted_into(path.read_text()))
    tolerance = 0.02 if kind == "autocast" else 1e-5
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
    assert kind not in [estimate.kind for estimate in estimates_of(mended)]


def test_a_half_precision_product_outside_a_model_is_left_to_blas(tmp_path):
    text = "a = torch.rand(128, 128).bfloat16()\nresult = torch.addmm(a, a, a)"
    *_, contents = profiled_program(tmp_path, "autocast", text)
    assert [finding.kind for finding in findings_of(contents)] == ["blas"]


def test_a_layer_that_casts_its_own_input_is_not_taken_for_autocast(tmp_path):
    text = """
        class Linear(nn.Linear):
            def forward(self, x):
                return super().forward(x.to(self.weight.dtype))
        with torch.no_grad():
            result = nn.Sequential(Linear(64, 1024)).bfloat16()(torch.rand(32, 64))
    """
    *_, contents = profiled_program(tmp_path, "autocast", text)
    (finding,) = findings_of(contents)
    assert ".float()" in finding.advice


def test_slices_that_each_have_their_own_backward_pass_are_left_alone(tmp_path):
    text = SLICES.format(
        f"{EACH}\n            total = x[t].tanh()\n            total.sum().backward(retain_graph=True)"
    )
    *_, contents = profiled_program(tmp_path, "slice_gradient", text)
    assert "slice_gradient" not in [estimate.kind for estimate in estimates_of(contents)]


@pytest.mark.slow
def test_each_experiment_runs_in_the_worker(tmp_path, monkeypatch):
    """One session has them all, as each worker has to import PyTorch."""
    pytest.importorskip("threadpoolctl")
    programs = {kind: text for kind, text, _ in reversed(CASES) if kind != "no_grad"}
    programs |= {"attention": ATTENTION, "threads": PRODUCT, "threads-numpy": NUMPY_PRODUCT}
    paths = {
        kind: written(tmp_path, HEAD + textwrap.dedent(it), f"{kind}.py") for kind, it in programs.items()
    }

    def estimates(contents):
        for name, path in paths.items():
            kind = name.partition("-")[0]
            own = tuple(it for it in contents.records if (it.source or "").startswith(str(path)))
            found = estimates_of(with_made_up_times(replace(contents, records=own), kind))
            yield from (finding for finding in found if finding.kind == kind)

    monkeypatch.setattr("opprof.trials.running.estimates_of", estimates)
    for name, value in AMPLE_TIME.items():
        monkeypatch.setenv(name, value)
    with profiler.profile(try_fixes=True):
        for path in paths.values():
            runpy.run_path(str(path))
    trials = {Path(trial.source).stem: trial for trial in profiler.result().contents.trials}
    assert trials.keys() == programs.keys()
    for trial in trials.values():
        assert trial.outcome == "won" or trial.reason in ("too small a gain", "the fix was slower")
        assert trial.max_error != 0
    # It gains several times over, so it wins on a busy machine too.
    assert "x.unbind(0)" in trials["slice_gradient"].code
