"""Synthetic faces, and public sets fetched from their owners."""

from .public import fetch_fei, fetch_orl
from .synthetic import make_faces

__all__ = ["fetch_fei", "fetch_orl", "make_faces"]
