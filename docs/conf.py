"""Builds the manual: sphinx-build -W docs build/manual"""

import quadface

project, release = "quadface", quadface.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False
templates_path = ["templates"]
exclude_patterns = ["templates"]
