project = "skbinom"
copyright = "2027, the skbinom developers"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
autodoc_default_options = {"members": True, "inherited-members": "float"}


def skip_scikit_learn(app, what, name, member, skip, options):
    """scikit-learn documents the methods that its base classes add."""
    return skip or str(getattr(member, "__module__", "")).startswith("sklearn")


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learn)
