import importlib.util

import pytest

HAS_TORCH = importlib.util.find_spec("torch") is not None


def pytest_collection_finish():
    """Any test may attach to an imported PyTorch, and none should meet the line that a build prints."""
    if HAS_TORCH:
        import torch

        from opprof.adapters.torch.build import built_module

        built_module(torch)


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
