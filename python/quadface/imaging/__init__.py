"""Pixel conversion, lighting normalization, resizing and alignment."""
