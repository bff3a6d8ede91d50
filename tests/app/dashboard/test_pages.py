import re
from pathlib import Path

import pytest

import app.dashboard

FOLDER = Path(app.dashboard.__file__).parent


def test_pages_and_their_files_need_no_key_and_are_revalidated(start_sqlite):
    http = start_sqlite({"api_key": "a-key-that-is-long-enough"}).http
    for page in ("/", "/docs"):
        links = re.findall(r'(?:src|href)="([^"]+)"', http.get(page).raise_for_status().text)
        assert len(links) > 3
        for link in links:
            assert http.get(f"/{link}").raise_for_status().headers["Cache-Control"] == "no-cache"
    assert http.get("/v1/domains/test/basemap.geojson").status_code == 401
    assert http.get("/assets/%2e%2e/__init__.py").status_code in (401, 404)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        (None, ""),
        ("tiles/{z}/{x}/{y}.png", ""),
        ("https://{s}.example.org:8443/{z}/{x}/{y}.png?token=t", " https://*.example.org:8443"),
    ],
)
def test_the_policy_lets_in_the_base_maps_images_and_nothing_else(start_sqlite, url, allowed):
    service = start_sqlite({"base_map_url": url, "base_map_credit": "© Someone"})
    policy = service.http.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert policy.endswith(f"img-src 'self' blob: data:{allowed}")
    assert "unsafe" not in policy
    assert service.get("basemap.geojson")["tiles"] == (url and {"url": url, "credit": "© Someone"})


def test_no_script_parses_text_as_html():
    scripts = sorted(FOLDER.rglob("*.js"))
    sinks = re.compile(r"innerHTML|insertAdjacentHTML|document\.write|outerHTML\s*=")
    assert scripts
    assert [path.name for path in scripts if sinks.search(path.read_text("utf-8"))] == []
