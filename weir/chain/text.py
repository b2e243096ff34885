"""Text that holds Click's parentheses and quotes."""

import re

from weir.model.errors import BadInput

_TOKEN = re.compile(r"""\"(?:[^"\\]|\\.)*+"|'[^']*+'|[()]|#|//|->""")


def _outside(text: str) -> list[re.Match[str]]:
    """The arrows outside all parentheses, and last the mark that starts a comment."""
    found, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            break
        if not depth and token[0] in ("->", "#", "//"):
            found.append(token)
            if token[0] != "->":
                break
    if depth:
        raise BadInput(f"a {'closing' if depth > 0 else 'opening'} parenthesis is missing; a rule takes one line")
    return found


def without_comment(text: str) -> str:
    marks = _outside(text)
    return text[: marks[-1].start()] if marks and marks[-1][0] != "->" else text


def split_outside(text: str, mark: str) -> list[str]:
    edges = [0, *(edge for token in _outside(text) if token[0] == mark for edge in token.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def quoted(text: str) -> str:
    return '"' + re.sub(r'([\\"$])', r"\\\1", text) + '"'
