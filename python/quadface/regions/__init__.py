"""Region layouts and relevance maps."""
