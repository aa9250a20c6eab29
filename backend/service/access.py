"""Who can reach the product's servers: their ports, their password, and who counts as local."""

import hmac
import ipaddress
import os
import socket
import threading
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from verification.core.errors import InputError

PASSWORD, READ_ONLY = "KERNELFORGE_PASSWORD", "KERNELFORGE_READ_ONLY"

_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}
_WRONG_GUESS_SECONDS, _MOST_WAITING = 1, 8


def has_password() -> bool:
    return bool(os.environ.get(PASSWORD))


def is_read_only() -> bool:
    return os.environ.get(READ_ONLY, "").lower() not in ("", "0", "false", "no")


class PasswordCheck:
    """All guesses share one queue, as behind a tunnel all visitors have one address."""

    def __init__(self) -> None:
        self._turn, self._room = threading.Lock(), threading.Semaphore(_MOST_WAITING)

    def admits(self, guess: str) -> bool:
        """A wrong guess holds up the next for a second, whether or not its sender waits."""
        if not self._room.acquire(timeout=_WRONG_GUESS_SECONDS):
            raise InputError("too many passwords are being tried; wait a moment")
        try:
            with self._turn:
                wanted = os.environ.get(PASSWORD, "")
                is_right = bool(wanted) and hmac.compare_digest(_bytes(guess), _bytes(wanted))
                time.sleep(0 if is_right else _WRONG_GUESS_SECONDS)
                return is_right
        finally:
            self._room.release()


def is_direct_loopback(peer: str | None, headers: Mapping[str, str]) -> bool:
    """`peer` is None for 127.0.0.1 and ::1, which is how Streamlit reports them."""
    sent = {name.lower(): value for name, value in headers.items()}
    # A tunnel or proxy connects from loopback too, but gives itself away in the headers.
    if _PROXY_HEADERS & sent.keys() or not (peer is None or is_loopback(peer)):
        return False
    try:
        names = [
            urlsplit(sent[key] if "//" in sent[key] else f"//{sent[key]}").hostname
            for key in ("host", "origin")
            if key in sent
        ]
    except ValueError:
        return False
    return all(is_loopback(name or "") for name in names)


def is_loopback(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; change --port or --host"
        ) from None


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
