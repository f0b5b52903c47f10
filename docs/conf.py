"""The course as a site. `make docs` builds it from the top of the checkout, without a network."""

import re
from pathlib import Path
from urllib.parse import unquote

from docutils import nodes
from myst_parser.mdit_to_docutils.base import default_slugify
from sphinx.addnodes import pending_xref

import dmlteach

project = "dmlteach"
author = copyright = "The dmlteach authors"
release = dmlteach.__version__

root_doc = "docs/index"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "data/README.md",
    "docs/*",
    "notebooks/*.ipynb",
    "notebooks/labs/*.ipynb",
]
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]
html_theme = "furo"
html_title = "dmlteach"

# The stored outputs are shown as they are: `make test` is what runs the lessons.
nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
# A class shows what it inherits from our classes, but not from these.
foreign = """BaseEstimator TransformerMixin _SetOutputMixin _MetadataRequester ReprHTMLMixin
    _HTMLDocumentationLinkMixin object tuple dict list str BaseException"""
autodoc_default_options = {
    "inherited-members": ",".join(foreign.split()),
    "exclude-members": "set_fit_request,set_transform_request,set_score_request",
}
# Fitted attributes are listed like parameters, and keep their final underscore.
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True
napoleon_use_rtype = False


def tidy(app, doctree):
    for block in doctree.findall(nodes.math_block):
        # Sphinx would wrap a formula of several lines in `split`, which refuses its \tag.
        block[:] = [nodes.Text(rf"\[{block.astext()}\]")]
        block["nowrap"] = block["no-wrap"] = True
    for link in doctree.findall(pending_xref):
        # The pages name a section as JupyterLab does, "#The-hinge-loss". MyST wants a slug.
        if link.get("reftargetid"):
            link["reftargetid"] = default_slugify(unquote(link["reftargetid"]))


def link_to_reference(app, name, source):
    """In a checkout, "Reading along" links a function to its file. Here it links to its entry."""
    if name == "docs/papers":
        link = r"\[`([\w.]+)([^`]*)`\]\(\.\./dmlteach/[\w/]+\.py\)"
        source[0] = re.sub(link, r"[`\1\2`](#dmlteach.\1)", source[0])


def write_front_door(app, error):
    Path(app.outdir, "index.html").write_text(
        '<!doctype html><meta http-equiv="refresh" content="0; url=docs/index.html">'
        '<title>dmlteach</title><a href="docs/index.html">dmlteach</a>\n'
    )


def setup(app):
    app.connect("source-read", link_to_reference)
    app.connect("doctree-read", tidy)
    app.connect("build-finished", write_front_door)
