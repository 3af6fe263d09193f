"""PyTorch: the pooling layer, the networks, data readers and training."""

from cbof.model.pooling import BoFPool

__all__ = ["BoFPool"]
