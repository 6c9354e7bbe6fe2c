"""The offline tier: import, kernels, training, evaluation, publishing and export."""
