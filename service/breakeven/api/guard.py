"""Who may make a request."""

import base64
import binascii
from collections.abc import Mapping
from urllib.parse import urlsplit

from breakeven.api.operation import Access
from breakeven.api.problems import RefusalError
from breakeven.settings import Settings, is_loopback
from breakeven.usecases.keys import Keyring

_SEND_A_KEY = "send a key as `Authorization: Bearer KEY`; `breakeven keys create` makes one"


class Guard:
    def __init__(self, settings: Settings, keyring: Keyring) -> None:
        self._keyring = keyring
        self._no_auth = settings.no_auth
        self._on_loopback = settings.on_loopback

    async def admit(self, access: Access, headers: Mapping[str, str], url_key: str | None) -> str | None:
        """Return the name of the caller's key, or None where none is needed."""
        if access == "public":
            return None
        await self._keyring.refresh()
        if self._no_auth or (self._on_loopback and self._keyring.is_empty):
            self._refuse_other_sites(headers)
            return None
        in_header = _secret(headers.get("authorization", ""))
        secret = in_header or url_key
        if secret is None:
            raise RefusalError(401, _SEND_A_KEY, field="Authorization")
        key = self._keyring.find(secret)
        if key is None:
            raise RefusalError(401, "the key is unknown or revoked: ask for a new one", field="Authorization")
        if not in_header and key.scope != "read":
            raise RefusalError(403, "only a read key may stand in a URL: revoke this one", field="key")
        if access == "write" and key.scope != "write":
            raise RefusalError(403, "this is a read key: use a write key", field="Authorization")
        return key.name

    def _refuse_other_sites(self, headers: Mapping[str, str]) -> None:
        """With no key to ask for, keep out web pages from elsewhere, and names rebound to this machine."""
        host = headers.get("host", "localhost").lower()
        if self._on_loopback and not is_loopback(_host_name(host)):
            raise RefusalError(403, "must be localhost while there are no keys: make a key", field="Host")
        origin = headers.get("origin")
        if origin is None:
            embedded = headers.get("sec-fetch-dest", "document") != "document"
            foreign = embedded and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        else:
            foreign = origin.lower().partition("://")[2] != host
        if foreign:
            raise RefusalError(403, "only this service's own pages may call it without a key", field="Origin")


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _secret(authorization: str) -> str | None:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials.strip(), validate=True).decode().partition(":")[2]
        except (binascii.Error, ValueError):
            return None
    return None
