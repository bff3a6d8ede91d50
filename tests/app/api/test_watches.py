import json

import pytest
import shapely
from pyproj import Transformer
from shapely.geometry import mapping

from rainfront.config import domain_toml, load_config
from rainfront.errors import InputError
from rainfront.watches import definitions
from tests.harness import D
from tests.watching import TEN_MM, VALLEY, changes, feature, put_watch, state
from workers.watches import editing

TO_UTM = Transformer.from_crs(4326, 32648, always_xy=True).transform
IN_UTM = mapping(shapely.transform(shapely.geometry.shape(VALLEY), TO_UTM, interleaved=False))


def crs(name):
    return {"crs": {"type": "name", "properties": {"name": name}}}


@pytest.fixture
def service(start_sqlite):
    return start_sqlite(model="persistence")


def ids(service):
    return [each["id"] for each in service.get("watches")["features"]]


def test_a_watch_can_be_put_back_as_it_was_read(service):
    put_watch(service, TEN_MM, {**TEN_MM, "rain": "both", "probability": 0.4}, name="南明河")
    before = service.get("watches")
    assert service.http.post(f"{D}/watches", json=before).status_code == 200
    assert service.get("watches") == before
    assert service.http.delete(f"{D}/watches/valley").status_code == 204
    assert service.http.delete(f"{D}/watches/valley").status_code == 404
    assert service.http.get(f"{D}/watches/valley").status_code == 404


def test_an_id_may_be_in_any_script(service):
    put_watch(service, watch_id="गंगा-1")
    assert ids(service) == ["गंगा-1"]
    assert service.http.put(f"{D}/watches/a%00b", json=feature()).status_code == 422


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (feature({**TEN_MM, "window_min": 4321}), "4320"),
        (feature({**TEN_MM, "thresholds_mm": {"minor": 9, "severe": 8}}), "must exceed"),
        (feature({**TEN_MM, "probabilty": 0.4}), "probabilty"),
        (feature({**TEN_MM, "probability": 0.4}), "neither probability"),
        (feature({**TEN_MM, "rain": "both", "ahead_min": 180}), "120 at most"),
        (feature({"thresholds_mm": {"minor": 1}}), "window_min"),
        (feature(TEN_MM, TEN_MM), "alike"),
        (feature(*({**TEN_MM, "window_min": n} for n in range(1, 10))), "at most 8"),
        (feature(rules=[]), "no `rules`"),
        (feature(name="a\x00b"), "name"),
        (
            feature(geometry={"type": "Point", "coordinates": [26.2, 106.2]}),
            "[longitude, latitude]",
        ),
        (feature(geometry={"type": "Point", "coordinates": [10, 50]}), "outside the domain"),
        (feature(geometry=mapping(shapely.box(105.775, 26, 106.175, 26.2))), "0.5 or less"),
        (feature(geometry={"type": "LineString", "coordinates": []}), "Polygon"),
        (feature(geometry=None), "has none"),
        (feature(geometry={"type": "MultiPoint", "coordinates": [[106, 26], [107, 26]]}), "Point"),
        (feature(geometry=IN_UTM), "watch bad: a position is"),
        (feature() | crs("EPSG:99999"), "no known EPSG system"),
        (feature() | crs("+init=/a/file"), "no known EPSG system"),
    ],
)
def test_a_bad_watch_is_refused_with_the_cause_and_no_other_is_saved(service, sent, cause):
    collection = {"features": [{**feature(), "id": "good"}, {**sent, "id": "bad"}]}
    reply = service.http.post(f"{D}/watches", json=collection)
    assert (reply.status_code, ids(service)) == (422, [])
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(definitions, "MAX_WATCHES", 1), (editing, "MAX_WATCHED_CELLS", 60)],
)
def test_a_domain_has_limits(service, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    put_watch(service)
    assert service.http.put(f"{D}/watches/second", json=feature()).status_code == 413
    assert ids(service) == ["valley"]


def layer(*features):
    return {"type": "FeatureCollection", "features": features}


@pytest.mark.parametrize(
    "sent",
    [
        layer(feature(NAME="v")) | crs("urn:ogc:def:crs:OGC:1.3:CRS84"),
        layer(feature(NAME="v")) | crs("urn:ogc:def:crs:EPSG::4326"),
        layer(feature(NAME="v")) | {"crs": None},
        layer(feature(NAME="v", geometry=IN_UTM)) | crs("urn:ogc:def:crs:EPSG::32648"),
        layer(feature(NAME="v", geometry=IN_UTM) | crs("urn:ogc:def:crs:EPSG:6.6:32648")),
        layer(feature(NAME="v", geometry=IN_UTM | crs("EPSG:32648"))),
    ],
)
def test_an_export_in_any_system_is_the_same_watch_and_area(service, sent):
    body = json.dumps(sent).encode("utf-8-sig")
    export = {"content": body, "headers": {"Content-Type": "application/geo+json"}}
    service.http.post(f"{D}/watches", **export).raise_for_status()
    geometry = service.get("watches/v")["geometry"]
    assert geometry.keys() == VALLEY.keys()
    assert shapely.geometry.shape(geometry).equals_exact(shapely.geometry.shape(VALLEY), 1e-9)

    service.send_radar(0, 5)
    area = f"{D}/nowcasts/latest/area"
    clean = service.http.post(area, json=feature(name="v")).raise_for_status()
    assert service.http.post(area, **export).json() == clean.json()


def test_an_attribute_table_may_have_empty_cells_and_line_breaks(start_sqlite):
    service = start_sqlite(model="persistence", alerts={"rules": [TEN_MM]})
    empty = {"rules": None, "min_known_fraction": None, "gauges": ""}
    bridge = {"type": "MultiPoint", "coordinates": [[106.2, 26.2, 0]]}
    sent = layer(
        feature(id=7, name="", **empty),
        feature(geometry=bridge, id="", name=" Süd\r\nbrücke ", **empty),
    )
    saved = service.http.post(f"{D}/watches", json=sent).raise_for_status().json()["features"]
    assert [each["properties"]["name"] for each in saved] == ["7", "Süd brücke"]

    body = json.dumps(sent, ensure_ascii=False).encode("cp1252")
    reply = service.http.post(
        f"{D}/watches", content=body, headers={"Content-Type": "application/json"}
    )
    assert (reply.status_code, "UTF-8" in reply.json()["detail"]) == (400, True)


def write_export(path, *names):
    """As a GIS saves it: a byte order mark, heights, clockwise rings and its own attributes."""
    ring = [[x, y, 1071.0] for x, y in VALLEY["coordinates"][0][::-1]]
    geometry = {"type": "MultiPolygon", "coordinates": [[ring]]}
    features = [
        {"type": "Feature", "properties": {"NAME": name, "AREA_KM2": None}, "geometry": geometry}
        for name in names
    ]
    collection = {"type": "FeatureCollection", "name": "basins", "features": features}
    path.write_text(json.dumps(collection), encoding="utf-8-sig")


def test_a_file_gives_the_watches_at_each_start(start_sqlite, tmp_path):
    path = tmp_path / "basins.geojson"
    settings = {
        "database_url": f"sqlite:///{tmp_path}/shared.sqlite",
        "model": "persistence",
        "alerts": {"watches_file": path, "rules": [TEN_MM]},
    }
    write_export(path, "Upper Nanming", 4711)
    first = start_sqlite(**settings)
    put_watch(first)
    first.send_radar(0, 120)
    assert state(first, "Upper-Nanming")["state"] == "alert"
    assert "watches_file" in first.http.delete(f"{D}/watches/4711").json()["detail"]

    write_export(path, "Upper Nanming")
    second = start_sqlite(**settings)
    assert ids(second) == ["Upper-Nanming", "valley"]
    assert [(each["watch_id"], each["change"]) for each in changes(second)[3:]] == [
        ("4711", "withdrawn")
    ]

    write_export(path, "Upper Nanming", "Upper/Nanming")
    with pytest.raises(InputError, match=r"basins\.geojson: 2 watches have the id"):
        start_sqlite(**settings)
    path.write_text("{")
    with pytest.raises(InputError, match="not GeoJSON"):
        start_sqlite(**settings)
    assert ids(second) == ["Upper-Nanming", "valley"]


def test_settings_survive_toml_and_the_file_is_found_from_it(start_sqlite, tmp_path):
    domain = start_sqlite(alerts={"rules": [TEN_MM]}).domain
    config = tmp_path / "domains.toml"
    config.write_text(domain_toml(domain).replace(".alerts]", '.alerts]\nwatches_file = "w.json"'))
    loaded = load_config(config).domains["test"].alerts
    assert (loaded.rules, loaded.watches_file) == (domain.alerts.rules, tmp_path / "w.json")
