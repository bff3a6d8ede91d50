"""The base of everything that is configured in TOML."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A TOML table. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceSection(Section):
    """What the files of one sender do not say about themselves."""

    # A glob on file names. With none, the section is for all files of its kind.
    files: str | None = None
