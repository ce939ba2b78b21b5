"""version-1-baseline.json is this program, as opprof 0.1.0 at 7ee5ca6 saved it, with its paths shortened."""

import numpy as np
from scipy import linalg, sparse, special

from opprof import profiler

dense, vector = np.eye(40) * 2, np.ones(40)
matrix = sparse.csr_array(dense)

profiler.start()
for _ in range(3):
    vector = special.expit(matrix @ vector + 1)
factor = linalg.cholesky(dense)
profiler.stop()
