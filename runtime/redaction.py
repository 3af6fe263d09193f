"""Keeping passwords out of messages."""

import re

# Greedy to the last "@": people type passwords that hold "@", "/" and spaces unescaped.
_USER = re.compile(r"(\w+:?//|\w+:/|(?<!\S))[^\s:/]*:(?!/).*@")
_NAMED = re.compile(
    r"""((?:pass|pwd|pw|pas|token|secret|key|auth|sig|credential)[\w-]*\s*=\s*)("[^"]*"|'[^']*'|[^&\s]*)""",
    re.IGNORECASE,
)
_QUERY = re.compile(r"(://[^\s?]*\?)\S+")


def redacted(text: str) -> str:
    """`text` without a URL's user, password and query, or any value named like a secret."""
    return _NAMED.sub(r"\1***", _QUERY.sub(r"\1***", _USER.sub(r"\1***@", text)))
