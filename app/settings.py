"""Settings from the environment: each is `RAINFRONT_` and its name in capitals."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from rainfront.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RAINFRONT_", env_ignore_empty=True)

    config: Path | None = None
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65_535)
    data_dir: Path = Path("rainfront-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    api_key: SecretStr | None = None
    base_map_url: str | None = None
    max_body_mb: float = Field(64, gt=0, le=900)


def read_settings(**options: object) -> Settings:
    """Command-line `options` that were given override the environment."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"setting {fault['loc'][0]}: {fault['msg']}") from None


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
