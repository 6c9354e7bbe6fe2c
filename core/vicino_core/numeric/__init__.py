"""Building blocks of the fast code: Numba options, SIMD, hashing, top-k and the CSR matrix."""
