"""The options of the `serve_env` job."""

from dataclasses import dataclass

from verification.core.options import option


@dataclass(frozen=True)
class EnvironmentOptions:
    host: str = option(
        "127.0.0.1", "The address to listen on. Any but loopback needs a password.", metavar="HOST"
    )
    port: int = option(8000, "The port to listen on.", above=0, below=65_536)
    turns: int = option(3, "The most steps of an episode.", above=0, below=1_001)
    sessions: int = option(64, "The most clients at once.", above=0, below=1_025)
