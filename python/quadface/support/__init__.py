"""Argument validation, label encoding, parallel jobs and text escaping."""
