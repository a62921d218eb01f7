"""What a failed request means. obstore gives the status and the cause only as text. That holds
signed URLs and echoes keys, so only a few known parts of it are ever passed on."""

import errno
import http
import re
from typing import NamedTuple


class Failure(NamedTuple):
    code: int  # An errno.
    cause: str
    passing: bool = False


_CHECK_KEYS = "Check the credentials, and what they are allowed to read"
_BY_STATUS = {
    401: (errno.EACCES, _CHECK_KEYS),
    403: (errno.EACCES, _CHECK_KEYS),
    404: (errno.ENOENT, ""),
    410: (errno.ENOENT, ""),
    416: (errno.ERANGE, ""),
}
_PASSING_CODES = ("RequestTimeout", "ExpiredToken")
_BY_WORDS = {
    "Range request not supported|non-partial response": Failure(
        errno.ENOTSUP,
        "the server ignores Range and sends whole files. Serve them with one that does not, or "
        "download them",
    ),
    "redirect without LOCATION": Failure(
        errno.EINVAL, "the bucket is in another region. Set AWS_REGION, or storage_options' region"
    ),
    "(?i)too ?many ?redirects": Failure(errno.ELOOP, "the server redirects without end"),
    "InvalidCertificate": Failure(errno.EPROTO, "the server's certificate is not trusted"),
    "EmptySegment|BadSegment|Could not parse path": Failure(
        errno.EINVAL, 'a key has an empty, "." or ".." part, or a control character'
    ),
    "MissingContentLength|ContentRange|UnexpectedRange": Failure(
        errno.EPROTO, "the server's reply lacks the size, or has another range than was asked for"
    ),
    "TimedOut|Timeout": Failure(errno.ETIMEDOUT, "the server does not answer", True),
    "ConnectionRefused": Failure(errno.ECONNREFUSED, "the connection was refused", True),
    "dns error": Failure(errno.EHOSTUNREACH, "the server's name cannot be resolved", True),
    "IncompleteBody|UnexpectedEof": Failure(errno.EIO, "the reply was cut short", True),
    "ConnectionReset|IncompleteMessage": Failure(errno.ECONNRESET, "the connection broke", True),
}


def failure_of(error: Exception) -> Failure:
    text = str(error)
    if found := re.search(r"status code: (\d{3})", text):
        status = int(found[1])
        code, advice = _BY_STATUS.get(status, (errno.EIO, ""))
        named = re.search(r"<Code>(\w+)</Code>", text)
        phrases = {each.value: each.phrase for each in http.HTTPStatus}
        cause = f"the server answers {status} {named[1] if named else phrases.get(status, '')}"
        passing = status >= 500 or status in (408, 429) or cause.endswith(_PASSING_CODES)
        return Failure(code, f"{cause}. {advice}" if advice else cause, passing)
    for words, failure in _BY_WORDS.items():
        if re.search(words, text):
            return failure
    return Failure(errno.EIO, f"the request failed ({type(error).__name__})", True)
