"""Who may ask, and what bad input gets."""

import re
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from fuzzrec.cli import main
from fuzzrec.service.schemas import LARGEST_BODY
from tests.service.harness import ratings_of, serving
from tests.service.proxies import nginx

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    with serving(model, tmp_path_factory.mktemp("store") / "feedback.db") as client:
        yield client


def routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    del paths["/health"]
    found = [(method, re.sub(r"{\w+}", "1", path)) for path in paths for method in paths[path]]
    assert {("get", "/users/1/recommendations"), ("delete", "/users/1")} <= set(found)
    return found


@pytest.mark.parametrize("key", ["", " "])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_a_public_address_needs_a_key(host, key, monkeypatch, capsys):
    monkeypatch.setenv("FUZZREC_API_KEY", key)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    assert main(["serve", "--host", host]) == 1
    assert "FUZZREC_API_KEY" in capsys.readouterr().err


def test_a_port_in_use_is_one_line(client, capsys):
    assert main(["serve", "--port", str(client.base_url.port)]) == 1
    assert "--port" in capsys.readouterr().err


def test_with_a_key_every_route_with_data_needs_it(model, file):
    with serving(model, file, key="open sesame") as client:
        for method, path in routes(client):
            for headers in [{}, {"Authorization": "Bearer open"}, {"X-API-Key": "é".encode()}]:
                assert client.request(method, path, headers=headers).status_code == 401
        for headers in [{"Authorization": "Bearer open sesame"}, {"X-API-Key": "open sesame"}]:
            assert client.get("/users/1/ratings", headers=headers | {"Host": "shop.example"}).json()["items"]
        assert client.get("/health").is_success
        assert client.get("/").is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Forwarded": "for=192.0.2.1"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"X-Forwarded-Proto": "https"},
        {"X-Real-IP": "192.0.2.1"},
        {"Via": "1.1 proxy"},
    ],
)
def test_without_a_key_other_sites_and_proxies_are_refused(client, headers):
    assert {client.request(*route, headers=headers).status_code for route in routes(client)} == {403}


def manuals_proxy(client):
    """The manual's set-up of nginx, aimed at this service."""
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    [location] = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)
    assert "127.0.0.1:8000" in location
    return location.replace("127.0.0.1:8000", f"127.0.0.1:{client.base_url.port}")


def test_without_a_key_nothing_gets_through_nginx(client):
    for location in [f"location / {{ proxy_pass {client.base_url}; }}", manuals_proxy(client)]:
        with nginx(location) as outside:
            assert {outside.request(*route).status_code for route in routes(client)} == {403}
    assert ratings_of(client, 1)


def test_the_manuals_nginx_works_with_a_key(model, file):
    with serving(model, file, key="open sesame") as client, nginx(manuals_proxy(client)) as outside:
        assert outside.get("/").is_success
        assert outside.get("/users/1/ratings").status_code == 401
        outside.headers["Authorization"] = "Bearer open sesame"
        assert outside.put("/users/a%2Fb/ratings/1", json={"rating": 4}).is_success
        assert ratings_of(outside, "a%2Fb") == {"1": 4}
        assert outside.post("/recommendations", content=b"{}".ljust(LARGEST_BODY), headers=JSON).is_success


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_this_machines_own_page_is_let_in(client, host):
    assert client.get("/model", headers={"Host": host, "Origin": f"http://{host}"}).is_success


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("PUT /users/ann/ratings/1", '{"rating": NaN}', 422, "rating: .*finite"),
        ("PUT /users/ann/ratings/1", '{"rating": 1e999}', 422, "finite"),
        ("PUT /users/ann/ratings/1", '{"rating": true}', 422, "number"),
        ("PUT /users/ann/ratings/1", '{"rating": 0}', 422, "scale of 1 to 5"),
        ("PUT /users/ann/ratings/1", '{"rating": 4', 422, "not JSON"),
        ("PUT /users/ann/ratings/1", "", 422, "body: .*required"),
        ("PUT /users/ann/ratings/1", "[" * 10_000, 400, "parsing the body"),
        ("PUT /users/ann/ratings/none", '{"rating": 4}', 404, "No item has the id 'none'"),
        ("PUT /users/%00/ratings/1", '{"rating": 4}', 422, "blank"),
        ("PUT /users/%20/ratings/1", '{"rating": 4}', 422, "blank"),
        ("PUT /items/new", '{"title": "a\\u0000b"}', 422, "NUL"),
        ("GET /users/%FF/recommendations", "", 422, "utf-8"),
        ("GET /users/a/b/recommendations", "", 404, "%2F"),
        ("GET /users/1/recommendations?n=0", "", 422, "n: .* 1"),
        ("GET /users/1/recommendations?n=1001", "", 422, "n: .* 1000"),
        ("GET /users/1/recommendations?variety=nan", "", 422, "variety"),
        ("GET /users/1/recommendations?were=x", "", 422, "were"),
        ("GET /users/1/recommendations?where=genres=Horor", "", 422, "Did you mean 'Horror'"),
        ("POST /recommendations", '{"ratings": {"\\ud800": 4}}', 422, "ratings"),
        ("POST /recommendations", '{"\\ud800": 4}', 422, "unicode"),
        ("POST /recommendations", '{"prefer": ["colour=red"]}', 422, "colour"),
        ("PUT /items/new", '{"genre": "Horror"}', 422, "Did you mean 'genres'"),
        ("PUT /items/new", '{"year": "soon"}', 422, "needs a number"),
        ("PUT /items/new", '{"year": NaN}', 422, "year"),
        ("PUT /items/new", "{}", 422, "needs a title"),
        ("DELETE /items/new", "", 404, "No item"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_with_its_cause(client, request_line, body, status, cause):
    response = client.request(*request_line.split(), content=body, headers=JSON)
    assert response.status_code == status
    assert re.search(cause, response.json()["detail"])
    assert ratings_of(client, "ann") == {}


def test_a_body_must_be_json_and_within_the_limit(client):
    body = b"{}".ljust(LARGEST_BODY)
    assert client.post("/recommendations", content=body, headers=JSON).is_success
    for content in [body + b" ", iter([body, b" "])]:
        assert client.post("/recommendations", content=content, headers=JSON).status_code == 413
    assert client.post("/recommendations", content=b"{}").status_code == 415


def test_schemathesis_finds_no_server_error(model, file):
    with serving(model, file) as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        checks = [
            schemathesis.checks.not_a_server_error,
            status_code_conformance,
            response_schema_conformance,
        ]
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) > 15
        for operation in operations:
            modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

            @settings(max_examples=20, suppress_health_check=list(HealthCheck))
            @given(st.one_of(modes), st.booleans())
            def holds(case, real_item):
                # Random ids alone would seldom get past "no such item".
                if real_item and "item" in (case.path_parameters or {}):
                    case.path_parameters["item"] = "2" if case.method == "DELETE" else "1"
                case.call_and_validate(base_url=str(client.base_url), checks=checks)

            holds()
