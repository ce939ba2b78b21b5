"""On a real GPU: PyTorch gives the same bits, whatever the flags and the timer."""

import pytest
from hardware import IS_SIMULATED, TORCH_DEVICE, checked, device_ns

from opprof import profiler

pytestmark = pytest.mark.gpu

FLAGS = [{}, {"warmup": 2, "rerun": 3}, {"rerun": "auto"}, {"rerun": 1, "sync": 1, "flush_cache": 1}]

TRAINING = """
layers = nn.Linear(256, 64), nn.BatchNorm1d(64), nn.GELU(), nn.Dropout(), nn.Linear(64, 1)
model = nn.Sequential(*layers).to(a.device)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    optimizer.zero_grad()
    model(a).square().mean().backward()
    optimizer.step()
r = torch.cat([value.flatten().float() for value in model.state_dict().values()])
"""

# Each gives the same bits every time that it runs.
STATEMENTS = {
    "elementwise": "r = a * b + 1; a += b; a[1:] *= 2; torch.exp(b, out=b)",
    "products": "r = a @ b; b.addmm_(a, r)",
    "reductions": "r = a.sum(0) + a.softmax(1).amax(1) + a.sort().values[0]",
    "random": "r = torch.rand_like(a); a.normal_(); b = F.dropout(b)",
    "waits": "r = a[a > 0.5]; b[0, 0] = a.sum().item(); b[1, 0] = len(a.nonzero())",
    "copies": "r = a.cpu().to(a.device); p = torch.ones(256, pin_memory=a.is_cuda); b += p.copy_(a[0])[0]",
    "attention": "q = a.view(1, 4, 256, 64).bfloat16(); r = F.scaled_dot_product_attention(q, q, q)",
    "convolution": "r = F.conv2d(a.view(1, 16, 64, 64), b[:9].view(16, 16, 3, 3))",
    "recurrent": "r = nn.LSTM(256, 32).to(a.device)(a)[0].detach()",
    "training": TRAINING,
}


def outcome(torch, statement, **flags):
    """Every tensor afterwards, and the next random numbers."""
    torch.manual_seed(1)
    a, b = torch.rand(2, 256, 256, device=TORCH_DEVICE)
    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "a": a, "b": b}
    with profiler.profile(**flags):
        exec(statement, names)
    return [tensor.cpu() for tensor in (*map(names.get, "abr"), torch.rand(8, device=TORCH_DEVICE))]


@pytest.mark.parametrize("flags", FLAGS[:2] if IS_SIMULATED else FLAGS, ids=str)
@pytest.mark.parametrize("name", STATEMENTS)
def test_results_are_unchanged(torch, name, flags, timer):
    plain = outcome(torch, STATEMENTS[name], enable=0)
    profiled = outcome(torch, STATEMENTS[name], gpu_timer=timer, **flags)
    assert list(map(torch.equal, profiled, plain)) == [True] * 4
    profile = profiler.result()
    assert any(op.library == "torch" for op in profile.ops)
    assert IS_SIMULATED or device_ns(checked(profile, timer)) > 0
