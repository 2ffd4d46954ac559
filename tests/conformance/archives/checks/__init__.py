"""Checks of the .pt2, npy and safetensors readers, through the isotrace command."""
