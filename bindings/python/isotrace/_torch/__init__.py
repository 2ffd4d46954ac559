"""The torch.compile back end. Nothing else in the package imports PyTorch."""
