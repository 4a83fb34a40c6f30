project = "sklearn_fcx"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 2
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False
