"""A Markdown report as HTML. It has no script or style sheet, so it can stand inside a notebook's page."""

import re
from html import escape

from markdown_it import MarkdownIt

# The only tags that the reports write themselves.
_OWN_TAGS = re.compile(r"&lt;(/?(?:details|summary))&gt;")
# Jupyter would otherwise typeset whatever lies between two dollar signs. Each version of MathJax has its own class.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def html_fragment(markdown: str) -> str:
    parser = MarkdownIt("commonmark").enable("table").disable(["html_inline", "image"])
    tokens = parser.parse(markdown.replace("\u2060", ""))  # which only keeps GitHub from notifying people
    for token in tokens:
        if token.type == "html_block":
            token.content = _OWN_TAGS.sub(r"<\1>", escape(token.content))
    return f'<div class="{_NO_MATHS}">\n{parser.renderer.render(tokens, parser.options, {})}</div>\n'


def html_page(title: str, markdown: str) -> str:
    """For a report that the site has no page for."""
    head = f'<meta charset="utf-8">\n<title>{escape(title)}</title>'
    return f'<!doctype html>\n<html lang="en">\n{head}\n{html_fragment(markdown)}</html>\n'
