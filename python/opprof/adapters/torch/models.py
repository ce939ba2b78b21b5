"""Attaches the parts of the PyTorch module that follow a model as a whole: steps, tokens and memory."""

from types import ModuleType

from opprof import _native


class ModelHooks:
    @staticmethod
    def attach(torch: ModuleType, module_path: bytes) -> None:
        """After the ops' callbacks, so that ours run inside theirs."""
        _native.models_attach(module_path, torch.nn.Module._wrapped_call_impl.__code__, torch.nn.Parameter)

    @staticmethod
    def detach() -> None:
        _native.models_detach()
