"""The TOML file: domains, and sections that describe the files of their sources."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from pydantic import ValidationError

from rainfront.domain import Domain, Sources, make_domain
from rainfront.errors import InputError
from rainfront.readers.settings import Source
from rainfront.section import Section, describe_invalid

_NO_DOMAIN = "no [domains.NAME] table; `rainfront init` writes one"


class Config(NamedTuple):
    domains: dict[str, Domain]
    sources: dict[str, Source]  # those outside any domain, which every domain has too


class _Shared(Section):
    sources: Sources


def load_config(path: Path) -> Config:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        tables, shared = document.pop("domains", {}), document.pop("sources", {})
        if document:
            key = next(iter(document))
            raise InputError(f"unknown key {key!r}; use [domains.NAME] or [sources.NAME]")
        if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
            raise InputError(_NO_DOMAIN)
        sources = _read_sources(shared, path.parent)
        domains = {
            name: _read_domain(name, table, sources, path.parent) for name, table in tables.items()
        }
        if not (domains or sources):
            raise InputError(_NO_DOMAIN)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    return Config(domains, sources)


def load_domains(path: Path | None) -> dict[str, Domain]:
    """The domains that a service runs, by name; `guizhou` where there is no file."""
    if path is None:
        return {"guizhou": make_domain("guizhou", preset="guizhou")}
    if domains := load_config(path).domains:
        return domains
    raise InputError(f"{path}: {_NO_DOMAIN}")


def domain_toml(domain: Domain) -> str:
    """Tables that set nothing are left out, so that a user can add them as the manual shows."""
    untouched = {
        key
        for key, value in domain
        if isinstance(value, Section) and value == Domain.model_fields[key].default
    }
    table = domain.model_dump(mode="json", exclude={"name", *untouched}, exclude_none=True)
    table["sources"] = {
        name: {"kind": source.kind, **source.model_dump(mode="json", exclude_defaults=True)}
        for name, source in domain.sources.items()
    }
    return tomli_w.dumps({"domains": {domain.name: {k: v for k, v in table.items() if v != {}}}})


def _read_sources(tables: object, folder: Path) -> dict[str, Source]:
    try:
        return _Shared.model_validate(
            {"sources": tables}, context={"config_folder": folder}
        ).sources
    except ValidationError as error:
        raise InputError(describe_invalid(error)) from None


def _read_domain(
    name: str, table: dict[str, Any], shared: dict[str, Source], folder: Path
) -> Domain:
    """Its own sections come first, and replace shared ones of the same name."""
    if taken := {"name", "config_folder"} & table.keys():  # arguments of make_domain
        raise InputError(f"domain {name}: {min(taken)}: no such setting")
    if isinstance(own := table.get("sources", {}), dict):
        table = table | {"sources": own | shared | own}
    return make_domain(name, folder, **table)
