import logging
import threading

from sqlalchemy import event, select
from sqlalchemy.exc import OperationalError

from app.api import application
from rainfront.storage.tables import api_keys
from tests.harness import D
from tests.keyed import another_api, bearer, new_key, revoke
from tests.servers import wait_for


def break_database(service, monkeypatch):
    def refuse():
        raise OperationalError(None, None, ConnectionError("the server is away"))

    monkeypatch.setattr(service.backend.database, "read", refuse)


def test_a_key_works_at_once_and_its_revocation_reaches_every_process(start, monkeypatch):
    monkeypatch.setattr(application, "REFRESH_S", 0.02)
    service = start()
    with service.http as first, another_api(service) as second:
        assert first.get(D).status_code == 200
        key = new_key(service, "read")
        assert [http.get(D, headers=key).status_code for http in (first, second)] == [200, 200]
        revoke(service, "read")
        for http in (first, second):
            wait_for(lambda http=http: http.get(D, headers=key).status_code == 401, 20)
            assert http.get(D).status_code == 401  # no valid key is left, yet it stays closed


def test_a_known_key_costs_no_query_and_no_thread(start_sqlite):
    service = start_sqlite()
    key = new_key(service, "ingest")
    http, queries = another_api(service), []
    event.listen(
        service.backend.database.engine, "before_cursor_execute", lambda *_: queries.append(1)
    )
    threads = set(threading.enumerate())
    assert http.get(f"{D}/frames", headers=key).status_code == 403
    assert not queries and set(threading.enumerate()) <= threads


def test_while_the_database_is_down_keys_hold_and_a_new_one_is_told_to_wait(
    start_sqlite, monkeypatch
):
    service = start_sqlite()
    old = new_key(service, "read")
    http = another_api(service)
    new = new_key(service, "admin")
    with monkeypatch.context() as patch:
        break_database(service, patch)
        http.app.state.keyring.refresh()
        statuses = [http.get("/metrics", headers=each).status_code for each in (old, new, {})]
    assert statuses == [200, 503, 401]
    assert http.get(D, headers=new).status_code == 200


def test_a_stored_key_gains_nothing_by_being_in_the_services_environment(start_sqlite):
    service = start_sqlite()
    key = new_key(service, "ingest")
    http = another_api(service, api_key=key["Authorization"].split()[1])
    assert http.get(f"{D}/frames", headers=key).status_code == 403
    revoke(service, "ingest")
    http.app.state.keyring.refresh()
    assert http.get(D, headers=key).status_code == 401


def test_loopback_gives_no_rights_where_the_service_faces_others(start_sqlite):
    service = start_sqlite()
    for settings in ({"host": "0.0.0.0"}, {"public_read": True}):
        http = another_api(service, "127.0.0.1", **settings)
        assert http.post(f"{D}/nowcasts").status_code == 401


def test_a_secret_is_in_no_table_log_or_reply(start_sqlite, caplog):
    caplog.set_level(logging.DEBUG)
    service = start_sqlite({"api_key": "sesame-0123456789"})
    stored = new_key(service, "read")["Authorization"].split()[1]
    secrets = (stored, "sesame-0123456789", stored[:-1])
    replies = [
        service.http.request(method, path, headers=bearer(secret))
        for secret in secrets
        for method, path in (("GET", "/metrics"), ("GET", "/openapi.json"), ("POST", f"{D}/radar"))
    ]
    assert {reply.status_code for reply in replies} == {200, 401, 403, 422}
    with service.backend.database.read() as connection:
        table = connection.execute(select(api_keys)).all()
    seen = f"{table} {caplog.text} {[(reply.text, reply.headers) for reply in replies]}"
    assert not any(secret[-16:] in seen for secret in secrets)
