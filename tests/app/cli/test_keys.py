import pytest

from app.service import check_host
from app.settings import Settings, read_settings, reveal
from rainfront.errors import InputError
from rainfront.storage.keys import digest_of
from tests.harness import D
from tests.keyed import bearer


def test_a_key_is_made_listed_used_and_revoked(rainfront, start_sqlite, tmp_path):
    service = start_sqlite(database_url=f"sqlite:///{tmp_path}/rainfront.sqlite")
    secret = rainfront("keys create 水文局 --scope read --scope ingest --domain test --data-dir .")
    rainfront("keys create other --scope admin --data-dir .")
    assert service.http.get(D, headers=bearer(secret.strip())).status_code == 200
    assert rainfront(f"keys revoke {secret} --data-dir .") == "revoked 水文局\n"
    service.http.app.state.keyring.refresh()
    assert service.http.get(D, headers=bearer(secret.strip())).status_code == 401
    noon = "2026-06-06T12:00:00Z"
    assert sorted(
        line.split() for line in rainfront("keys list --data-dir .").splitlines()[1:]
    ) == [
        ["other", "admin", "(all)", noon],
        ["水文局", "ingest,read", "test", noon, noon],
    ]


def test_mistakes_are_refused_in_one_line(rainfront, tmp_path):
    assert "no keys in" in rainfront("keys revoke gauges", 2)
    assert "there is guizhou" in rainfront("keys create gauges --scope read --domain guizou", 2)
    assert not list(tmp_path.iterdir())
    rainfront("keys create gauges --scope ingest --domain guizhou")
    for line, cause in {
        "create gauges --scope read": "taken",
        "create 'a b' --scope read": "letters",
        "create other --scope write": "ingest",
        "create other": "--scope",
        "revoke rf_mistyped": "no such key",
    }.items():
        message = rainfront(f"keys {line}", 2)
        assert cause in message and "mistyped" not in message


def test_a_stored_key_is_enough_to_serve_other_machines(rainfront, tmp_path):
    settings = Settings(host="0.0.0.0", data_dir=tmp_path / "rainfront-data")
    with pytest.raises(InputError, match="needs an API key"):
        check_host(settings)
    rainfront("keys create ops --scope admin")
    check_host(settings)


def test_the_stored_form_of_a_key_is_plain_sha_256():
    """Any other would lock out every key in use. The value is the example of FIPS 180."""
    assert digest_of(b"abc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def test_a_key_from_a_file_loses_its_newline_and_a_broken_one_is_not_quoted():
    assert reveal(read_settings(api_key="sesame\r\n").api_key) == "sesame"
    with pytest.raises(InputError, match=r"^setting api_key: must be one line of text$"):
        read_settings(api_key="open\nsesame")


def test_each_command_takes_the_services_options(rainfront, tmp_path):
    (tmp_path / "d.toml").write_text('[domains.here]\npreset = "guizhou"\n')
    options = "--config d.toml --data-dir data"
    rainfront(f"keys create ops --scope admin --domain here {options}")
    assert "ops" in rainfront(f"keys list {options}")
    assert rainfront(f"keys revoke ops {options}") == "revoked ops\n"
