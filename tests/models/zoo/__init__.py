"""Whole models, exported by PyTorch and run by isotrace."""

import torch

# timm and transformers import torchvision for its Python alone. PyPI's build of it needs CUDA to
# load its C++ ops, and without them its import fails unless these two are declared.
for name in ("nms", "qnms"):
    torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
