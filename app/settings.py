"""Settings from the environment: each is `RAINFRONT_` and its name in capitals."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rainfront.errors import InputError

_ORIGIN = re.compile(r"\*|https?://(\[[0-9a-f:]+\]|[a-z0-9._-]+)(:\d+)?")
_DEFAULT_PORT = re.compile(r"^(http://.+):80$|^(https://.+):443$")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RAINFRONT_", env_ignore_empty=True)

    config: Path | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65_535)
    data_dir: Path = Path("rainfront-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    log_format: Literal["text", "json"] = "text"
    api_key: SecretStr | None = None
    public_read: bool = False
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    base_map_url: str | None = None
    base_map_credit: str = ""
    max_body_mb: float = Field(64, gt=0, le=900)
    max_queue: int = Field(10_000, ge=1)
    rate_limit: float | None = Field(None, ge=0.1)

    @property
    def sqlite_file(self) -> Path:
        """The database, where there is no `database_url`."""
        return self.data_dir.resolve() / "rainfront.sqlite"

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 1e6)

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        """A key from a file ends in a newline, and HTTP libraries quote a bad header in errors."""
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text and text.isprintable()):
            raise ValueError("must be one line of text")
        return SecretStr(text)

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _as_browsers_send_them(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        origins = [each.rstrip("/") for each in given.lower().replace(",", " ").split()]
        if not all(map(_ORIGIN.fullmatch, origins)):
            raise ValueError("must be origins with no path, such as https://maps.example.org")
        return [_DEFAULT_PORT.sub(r"\1\2", origin) for origin in origins]


def read_settings(**options: object) -> Settings:
    """Command-line `options` that were given override the environment."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"setting {fault['loc'][0]}: {cause}") from None


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
