"""Images, data set layouts, CSV manifests, model files and migrations."""
