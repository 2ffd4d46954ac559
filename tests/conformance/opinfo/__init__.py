"""Checks isotrace against the samples of PyTorch's OpInfo database."""
