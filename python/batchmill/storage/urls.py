"""What a URL names, and what of it may be shown."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

_ANY_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+)://(?:[^/?#]*@)?([^/?#]*)(.*)", re.DOTALL)
_BUCKETS = ("s3", "gs", "az")
_WEB = ("http", "https")
_SIGNED = r"(?i)\?(?=.*(sig|credential|token|key|secret|passw|auth))[\w.-]+=.*"


class Address(NamedTuple):
    """Where to ask for an object. `root` may hold a password or a signature."""

    root: str
    key: str

    @property
    def can_list(self) -> bool:
        return self.root.startswith(_BUCKETS)


def is_url(path: str) -> bool:
    return _ANY_URL.match(path) is not None


def shown(url: str) -> str:
    """Without the user, the password and the query. In a bucket, a `?` is a wildcard or part
    of the key, unless credentials follow."""
    if not (found := _ANY_URL.match(url)):
        return url
    scheme, host, path = found.groups()
    query = _SIGNED if scheme.lower() in _BUCKETS else r"[?#].*"
    return f"{scheme}://{host}{re.sub(query, '', path, flags=re.DOTALL)}"


def address_of(url: str) -> Address:
    found = _ANY_URL.match(url)
    assert found
    scheme, path = found[1].lower(), found[3]
    root = scheme + url[found.end(1) : found.end(2)]
    if scheme in _WEB:
        # Encoded again, it might name something else, or break its signature.
        path = path.partition("#")[0]
        is_exact = re.search(r"\?|//|%(?!20|23|25|5[BbDd])", path)
        return Address(root + path, "") if is_exact else Address(root, unquote(path[1:]))
    if scheme not in _BUCKETS:
        known = ", ".join(f"{each}://" for each in (*_BUCKETS, *_WEB))
        raise ValueError(f"{shown(url)}: the URLs that can be read begin with {known}")
    if shown(url) != url:
        raise ValueError(f"{shown(url)}: give keys and tokens in storage_options, not in the URL")
    return Address(root, path[1:])


def inside(folder: str, name: str) -> str:
    """The URL of what has this name or path in a folder. A web folder's query goes with it."""
    if address_of(folder).can_list:
        return f"{folder.rstrip('/')}/{name}"
    base, mark, query = folder.partition("#")[0].partition("?")
    return f"{base.rstrip('/')}/{quote(name)}{mark}{query}"


def folder_and_name(path: str) -> tuple[str, str]:
    """Of a path or a URL. The folder ends in a slash unless it is empty, and has no query."""
    is_web = is_url(path) and not address_of(path).can_list
    folder, slash, name = (re.sub("[?#].*", "", path) if is_web else path).rpartition("/")
    return folder + slash, unquote(name) if is_web else name
