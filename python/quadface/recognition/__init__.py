"""The recognition pipeline and its applications."""
