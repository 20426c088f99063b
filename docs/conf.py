"""Sphinx settings: ``sphinx-build -W docs build/manual``."""

project = "radardsp and radarnets"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_default_options = {"members": True}
autodoc_inherit_docstrings = False
autodoc_typehints_format = "short"
napoleon_use_rtype = False
html_theme_options = {"page_width": "1200px", "body_max_width": "none"}
html_show_copyright = False
