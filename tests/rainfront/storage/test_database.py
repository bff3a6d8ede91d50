import subprocess
import sys
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from rainfront.errors import InputError, RainfrontError
from rainfront.storage.database import Database
from rainfront.storage.tables import metadata
from tests.servers import free_port

# Waits until all have made their imports, so that they reach the database together.
START = """
import sys, alembic.command, psycopg
from rainfront.config import load_domains
from rainfront.storage import database, domains
print(flush=True)
input()
opened = database.Database(sys.argv[1])
opened.migrate()
print(domains.register(opened, load_domains(None)["guizhou"]).id)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.sqlite'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(url):
    database = Database(url)
    database.migrate()
    yield database
    database.engine.dispose()


def test_the_migrations_build_the_schema_that_the_code_uses(database):
    database.migrate()  # a second time changes nothing
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        for name, table in metadata.tables.items():  # Alembic does not compare these
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_processes_can_start_together_on_an_empty_database(url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        command = [sys.executable, "-c", START, url]
        starting = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(4)]
        for process in starting:
            process.stdout.readline()
        for process in starting:
            process.stdin.write(b"\n")
            process.stdin.flush()
        domain_ids = {process.stdout.read() for process in starting}
    assert [process.returncode for process in starting] == [0] * 4
    assert len(domain_ids) == 1


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.execute(text("DELETE FROM alembic_version"))
        divmod(1, 0)
    with database.read() as connection:
        assert connection.scalar(text("SELECT count(*) FROM alembic_version")) == 1


def test_a_newer_schema_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'later'"))
    with pytest.raises(RainfrontError, match="newer Rainfront"):
        database.migrate()


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database\n" * 100)
    with pytest.raises(RainfrontError, match="not a database"):
        Database(f"sqlite:///{tmp_path / 'notes'}").migrate()
    assert (tmp_path / "notes").read_text() == "not a database\n" * 100


def test_a_server_that_is_down_is_reported_without_the_password():
    with pytest.raises(RainfrontError, match="cannot open the database") as raised:
        Database(f"postgresql://user:secret@127.0.0.1:{free_port()}/rain").migrate()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "bad", ["rain.db", "mysql://127.0.0.1/a", "postgresql://u:a@b@127.0.0.1/a"]
)
def test_a_url_that_would_be_misread_is_refused(bad):
    with pytest.raises(InputError, match="PGPASSWORD"):
        Database(bad)
