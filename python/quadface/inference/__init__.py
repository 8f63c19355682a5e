"""Pretrained weights: download, cache and conversion for ncnn."""
