"""Placeholder for the compiled extension, which takes precedence over this file once built.

It also makes `_core` a module of the import graph that import-linter checks.
"""

raise ImportError("the quadface._core extension is not built: run 'pip install .' in the clone")
