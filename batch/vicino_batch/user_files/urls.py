"""The URLs of databases and feeds, whose passwords must be in no message and no record."""

import re
from typing import Any
from urllib.parse import quote, unquote

_SCHEME = re.compile(r"([a-z][a-z\d]+)(\+\w+)?://", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(r"[?&][\w-]*(?:pass|pwd|token|key|secret|sig)[\w-]*=([^&]*)", re.IGNORECASE)


def scheme_of(source: Any) -> str | None:
    """The scheme, without a driver's name as in `postgresql+psycopg`. None for a path or a table."""
    found = _SCHEME.match(source) if isinstance(source, str) else None
    return found[1].lower() if found else None


class Url:
    """A URL's parts. A password may be pasted as it is, with its `@`, `/` or `#`."""

    def __init__(self, text: str) -> None:
        self.scheme, rest = scheme_of(text) or "", text.partition("://")[2]
        parameters = [*_SECRET_PARAMETER.finditer(rest)]
        at = rest.rfind("@", 0, parameters[0].start() if parameters else None)
        user, _, password = rest[: max(at, 0)].partition(":")
        if "/" in user:  # the `@` is in the path
            user, password, at = "", "", -1
        self.user, self.password, self.place = unquote(user), unquote(password), rest[at + 1 :]
        given = [password, *(found[1] for found in parameters)]
        self._secrets = {form for one in given for form in (one, unquote(one), quote(unquote(one), ""))} - {
            ""
        }

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place.partition('?')[0]}"

    def with_login(self, scheme: str) -> str:
        login = quote(self.user, "") + f":{quote(self.password, '')}" * bool(self.password)
        return f"{scheme}://{login}{'@' * bool(login)}{self.place}"

    def scrubbed(self, error: object) -> str:
        """A library's message on one line, without this URL's secrets."""
        text = str(error)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:500]
