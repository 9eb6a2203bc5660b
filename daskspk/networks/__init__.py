"""Pretrained networks, from Hugging Face or a folder. No library is imported until one is used."""

from daskspk.networks.network import Network

__all__ = ["Network"]
