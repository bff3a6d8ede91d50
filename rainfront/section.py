"""The base of everything that is configured in TOML."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo


class Section(BaseModel):
    """A TOML table. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceSection(Section):
    """What the files of one sender do not say about themselves."""

    # A glob on file names. With none, the section is for all files of its kind.
    files: str | None = None


def _anchored(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("config_folder") or Path()).absolute() / path


# It starts from the TOML file, wherever each process was started.
AnchoredPath = Annotated[Path, AfterValidator(_anchored)]


def describe_invalid(error: ValidationError) -> str:
    """One line that names each wrong setting."""
    faults = (
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()
        if fault["type"] != "default_factory_not_called"
    )
    return "; ".join(f"{key}: {reason}" if key else reason for key, reason in faults)
