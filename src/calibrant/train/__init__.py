"""Training a grid of image regressors, whose test predictions make an ensemble.

Only `network` and `fit` import PyTorch and timm, and nothing imports those two until work begins.
"""
