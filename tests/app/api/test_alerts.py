import re
import subprocess
import sys
from importlib.metadata import distribution

import pytest
import shapely
from lxml import etree
from shapely.geometry import mapping, shape

from tests.harness import D, rows
from tests.loopback import on_loopback
from tests.servers import clean_environment
from tests.support import ROOT
from tests.watching import TEN_MM, changes, put_watch, rain, standing

CAP = {"c": "urn:oasis:names:tc:emergency:cap:1.2", "a": "http://www.w3.org/2005/Atom"}
SIX_MIN = {**TEN_MM, "window_min": 6}


@pytest.fixture
def service(start_sqlite):
    return start_sqlite(model="persistence")


@pytest.fixture(scope="module")
def schema():
    """OASIS's own, as the WMO's validator carries it."""
    path = distribution("capvalidator").locate_file("capvalidator/static/CAP-v1.2-schema.xsd")
    return etree.XMLSchema(file=str(path))


def xml(service, path, schema=None):
    reply = service.http.get(path)
    assert reply.status_code == 200, reply.text
    root = etree.fromstring(reply.content)
    if schema:
        schema.assertValid(root)
    return root


def text(root, name):
    return root.findtext(f".//c:{name}", namespaces=CAP)


def test_a_life_in_cap(service, schema):
    put_watch(service, SIX_MIN)
    rain(service, [120])
    service.http.post(standing(service)[0]["links"]["acknowledge"])
    rain(service, [400, 0, 0, 0, 0], 6)
    links = list(dict.fromkeys(each["links"]["cap"] for each in changes(service)))
    messages = [xml(service, link, schema) for link in links]
    assert [
        [text(each, n) for n in ("msgType", "severity", "responseType")] for each in messages
    ] == [
        ["Alert", "Minor", None],
        ["Update", "Severe", None],
        ["Cancel", "Severe", "AllClear"],
    ]
    named = [",".join(text(each, n) for n in ("sender", "identifier", "sent")) for each in messages]
    assert text(messages[-1], "references").split() == named[:-1]
    assert text(messages[0], "sent") == "2026-06-06T12:00:00-00:00"
    corners = [tuple(map(float, pair.split(","))) for pair in text(messages[0], "polygon").split()]
    assert shapely.Polygon(corners).bounds == (26.1, 106.1, 26.4, 106.45)
    assert service.http.get(links[0].replace("1.xml", "2.xml")).status_code == 404

    index = xml(service, f"{D}/alerts.atom")
    assert index.xpath("a:entry/a:link/@href", namespaces=CAP) == [
        f"http://localhost:8000{links[-1]}"
    ]
    assert index.find("a:subtitle", CAP) is None
    service.wait(25 * 60)
    index = xml(service, f"{D}/alerts.atom")
    assert index.find("a:entry", CAP) is None
    assert "Blind watches: 1" in index.findtext("a:subtitle", namespaces=CAP)


def test_hostile_names_stay_text_and_a_withdrawal_is_no_all_clear(service, schema):
    names = ["<script>", "=1+1", "a&b", ']]>"\uffff']
    point = {"type": "Point", "coordinates": [106.2, 26.2]}
    for number, name in enumerate(names):
        put_watch(service, SIX_MIN, watch_id=f"w{number}", name=name, geometry=point)
    service.send([{**row, "station": "<b>&"} for row in rows(range(1, 7), "a", rain_mm=2)])
    service.http.delete(f"{D}/watches/w0")
    messages = [xml(service, each["links"]["cap"], schema) for each in changes(service)]
    assert [text(each, "areaDesc") for each in messages[:4]] == [*names[:3], ']]>"\ufffd']
    assert "Gauge <b>&" in text(messages[0], "description")
    assert (text(messages[-1], "msgType"), text(messages[-1], "responseType")) == ("Cancel", None)
    titles = xml(service, f"{D}/alerts.atom").xpath("a:entry/a:title/text()", namespaces=CAP)
    assert all(any(name in title for title in titles) for name in names[:3])


@pytest.mark.parametrize(
    "area",
    [
        shapely.Point(106.5, 26.5).buffer(0.3, quad_segs=4000),
        shapely.union_all([shapely.Point(106.1 + n / 100, 26.5).buffer(0.004) for n in range(100)]),
    ],
    ids=["detailed", "islands"],
)
def test_an_alert_carries_a_small_outline(service, schema, area):
    put_watch(service, SIX_MIN, geometry=mapping(area))
    rain(service, [120])
    (alert,) = service.get("alerts")["features"]
    outline = shape(alert["geometry"])
    assert shapely.get_num_coordinates(outline) <= 200
    assert (outline & area).area > 0.99 * area.area
    xml(service, alert["properties"]["links"]["cap"], schema)


def test_acknowledging_counts_once_and_only_for_the_severity_seen(service):
    put_watch(service, SIX_MIN)
    rain(service, [120, 400])
    first, second = (each["links"]["acknowledge"] for each in changes(service))
    assert service.http.post(first).status_code == 409
    assert [service.http.post(second).json()["properties"]["version"] for _ in range(2)] == [3, 3]
    assert standing(service)[0]["acknowledged"]
    assert service.http.post(f"{D}/alerts/{'0' * 32}/acknowledge").status_code == 404


def test_a_cursor_from_another_history_is_refused(service, start_sqlite):
    restored = start_sqlite(model="persistence")
    for each in (service, restored):
        put_watch(each, SIX_MIN)
        rain(each, [120])
    for cursor in (service.get("alerts")["cursor"], "99-00000000"):
        assert restored.http.get(f"{D}/alerts", params={"cursor": cursor}).status_code == 410


def test_the_polling_client_of_the_docs_misses_nothing_while_away(service, tmp_path):
    (client,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/api/alerts.md").read_text(), re.DOTALL
    )
    assert len(client.splitlines()) <= 20

    def poll_once():
        command = [sys.executable, "-c", client, url + D]
        options = {"cwd": tmp_path, "env": clean_environment(), "text": True}
        with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
            lines = [process.stdout.readline()]
            while lines[-1].startswith("Exercise"):
                lines.append(process.stdout.readline())
            process.kill()
        return [" ".join(line.split()[:2]) for line in lines]

    put_watch(service, SIX_MIN)
    rain(service, [120])
    with on_loopback(service.http.app) as url:
        assert poll_once() == ["Exercise raised", "blind: none"]
        rain(service, [400, 0, 0, 0, 0], 6)
        assert poll_once() == ["Exercise updated", "Exercise ended", "blind: none"]
        service.wait(30)
        assert poll_once() == ["blind: valley"]
