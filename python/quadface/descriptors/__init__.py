"""Face descriptors."""
