from opprof.adapters.cupy.kernels import declare_repeatable

__all__ = ["declare_repeatable"]
