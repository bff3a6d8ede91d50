"""`rainfront candidates`, beside a service that runs on the same database."""

import pytest

from rainfront.config import domain_toml
from tests.candidates import SHOWER, copy_of_network, standings


@pytest.fixture
def service(start_sqlite, tmp_path, monkeypatch):
    (tmp_path / "rainfront-data").mkdir()
    url = f"sqlite:///{tmp_path}/rainfront-data/rainfront.sqlite"
    service = start_sqlite(database_url=url, model="optical-flow", step_min=15)
    (tmp_path / "domains.toml").write_text(domain_toml(service.domain))
    monkeypatch.setenv("RAINFRONT_CONFIG", str(tmp_path / "domains.toml"))
    return service


def test_the_running_service_follows_the_commands(service, rainfront, tmp_path):
    copy_of_network(tmp_path / "my model")
    name, said = rainfront("candidates add 'my model'").split(" ", 1)
    assert (name[:9], said) == ("my-model-", "is now a candidate for test\n")
    assert "already" in rainfront("candidates add './my model/'")
    assert standings(service)[name]["origin"] == "added"

    rainfront("candidates pin persistence --note 'a trial'")
    service.send_radar(0, SHOWER, period_min=15)
    assert service.get("nowcasts/latest")["model"] == "persistence"
    listed = rainfront("candidates list --domain test")
    assert listed.startswith("test serves persistence. An operator pinned persistence: a trial.")
    assert "* persistence" in listed

    assert rainfront("candidates unpin").startswith("test serves optical-flow.")
    rainfront(f"candidates remove {name}")
    assert name not in standings(service)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("add nowhere", "nowhere: no such folder, nor one of persistence"),
        ("add rainfront-data", "card.json: No such file"),
        ("pin nothing", "cannot pin 'nothing'"),
        ("remove persistence", "has been added"),
        ("list --domain other", "choose a --domain from test"),
        ("list --data-dir typo", "give the service's --data-dir"),
        ("list --config other.toml", "has never run guizhou"),
    ],
)
def test_a_mistake_is_named_and_makes_nothing(service, rainfront, tmp_path, line, cause):
    (tmp_path / "other.toml").write_text('[domains.guizhou]\npreset = "guizhou"')
    assert cause in rainfront(f"candidates {line}", status=2)
    assert not (tmp_path / "typo").exists()
