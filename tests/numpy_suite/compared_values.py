"""A checksum of the arrays that a test compares, so that a change within its tolerance still shows."""

import functools
import importlib
import zlib

import numpy as np

# The functions that the libraries' assertions on arrays end in, and the position of the actual value.
COMPARISONS = {
    ("numpy.testing._private.utils", "assert_array_compare"): 1,
    ("pandas._testing.asserters", "assert_numpy_array_equal"): 0,
    ("pandas._libs.testing", "assert_almost_equal"): 0,
}


class ComparedValues:
    def __init__(self, package):
        self.checksum = self.count = 0
        for (module_name, name), position in COMPARISONS.items():
            if module_name.partition(".")[0] in ("numpy", package):
                module = importlib.import_module(module_name)
                setattr(module, name, self.watching(getattr(module, name), position))

    def watching(self, compare, position):
        @functools.wraps(compare)
        def watched(*arguments, **keywords):
            for value in arguments[position : position + 1]:
                # A long double has padding, which holds anything.
                is_numeric = (
                    isinstance(value, np.ndarray | np.number) and value.dtype.char in "?bhilBHILefdFD"
                )
                if is_numeric:
                    self.checksum = zlib.crc32(np.asarray(value).tobytes(), self.checksum)
                    self.count += 1
            return compare(*arguments, **keywords)

        return watched

    def take(self):
        """The checksum and the number of arrays since the last call."""
        taken = self.checksum, self.count
        self.checksum = self.count = 0
        return taken
