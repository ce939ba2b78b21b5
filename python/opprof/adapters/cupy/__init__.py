"""The CuPy adapter: `catalog` and `kernels` describe its ops, and `hooks` attaches to them."""
