import psycopg
import pytest

from tests import fitted
from tests.service.harness import serving


@pytest.fixture(scope="session")
def model():
    return fitted.sample()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "feedback.db"


@pytest.fixture
def database(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("DROP TABLE IF EXISTS fuzzrec_store, fuzzrec_facts, fuzzrec_events, fuzzrec_turns")
    return postgres_url


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, file):
    return file if request.param == "sqlite" else request.getfixturevalue("database")


@pytest.fixture
def client(model, file):
    with serving(model, file) as client:
        yield client
