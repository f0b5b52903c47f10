"""The links of Markdown pages and notebooks, found by the parser that nbconvert uses."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup
from nbconvert.filters import markdown2html_mistune


def links_in(page):
    """Return the paths that the page links to or shows as images."""
    if page.suffix == ".ipynb":
        texts = [c.source for c in nbformat.read(page, 4).cells if c.cell_type == "markdown"]
    else:
        texts = [page.read_text("utf-8")]
    html = BeautifulSoup("".join(map(markdown2html_mistune, texts)), "html.parser")
    urls = [urlsplit(tag.get("href") or tag.get("src", "")) for tag in html.find_all(["a", "img"])]
    return [unquote(url.path) for url in urls if url.path and not url.scheme]


def broken_links(root, pages=None):
    """Return (page, link) for each link that JupyterLab, started in root, could not open."""
    pages = pages or [path for path in root.rglob("*") if path.suffix in (".md", ".ipynb")]
    return [
        (page.relative_to(root).as_posix(), link)
        for page in sorted(pages)
        for link in links_in(page)
        for target in [Path(os.path.normpath(page.parent / link))]
        if not (target.is_relative_to(root) and target.exists())
    ]
