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
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,ClassifierMixin,TransformerMixin,BaseCrossValidator,float",
    "exclude-members": "set_fit_request,set_score_request,set_split_request",
}
