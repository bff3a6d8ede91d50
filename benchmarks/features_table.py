"""Every feature, with the interfaces that it has."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shapely.geometry import mapping

from benchmarks.features_scene import (
    GAUGES,
    RADAR,
    SCANS,
    STEP_MIN,
    Scene,
    scan_time,
    wait_until_idle,
)
from rainfront.products import tiles
from rainfront.products.colours import RAIN
from rainfront.products.contours import contour_features
from rainfront.products.geotiff import Band, geotiff_bytes
from rainfront.products.layers import Field
from rainfront.products.netcdf import forecast_bytes
from rainfront.products.series.area import area_rain
from rainfront.products.series.steps import STORED, Span
from rainfront.products.tile_cover import Tile, tile_cover
from rainfront.watches.areas import footprint

Call = Callable[[Scene, int], object]  # the number is the turn's, with which it can miss a cache

LATEST = f"{RADAR}/nowcasts/latest"
LEADS = 120 // STEP_MIN
TILE = Tile(4, 8, 5)  # holds the whole grid


class Feature(NamedTuple):
    function: Call | None = None
    cli: Call | None = None
    http: Call | None = None
    most_turns: int = 200


def command(line: str, http: Call | None = None, most_turns: int = 5) -> Feature:
    return Feature(
        lambda scene, _: scene.call(line), lambda scene, _: scene.run(line), http, most_turns
    )


def get(path: str, **query: object) -> Call:
    """Each turn has its own address, so no kept reply answers it."""
    return lambda scene, turn: scene.ask("GET", path, params={**query, "turn": turn})


def forecast(files: str, domain: str, model: str) -> Feature:
    def over_http(scene: Scene, turn: int) -> None:
        path = f"/v1/domains/{domain}/nowcasts"
        issued = scene.ask("GET", path, params={"role": "served"}).json()["nowcasts"][turn]
        made = scene.work(path, json={"model": model, "issue_time": issued["issue_time"]})
        reply = scene.ask("GET", f"{path}/{made['nowcast_id']}").json()
        assert reply["model"] == model, reply["fallback_reason"]
        scene.ask("GET", reply["links"]["grid"])

    options = f"--config domains.toml --domain {domain} --model {model}"
    return command(f"forecast {files} {options} --out out.nc", over_http, most_turns=3)


def upload_gauges(scene: Scene, _: int) -> None:
    """The six minutes of a step."""
    for _minute in range(5):
        scene.ask("POST", f"{GAUGES}/observations", content=next(scene.minutes))
    scene.work(f"{GAUGES}/observations", content=next(scene.minutes))


def upload_radar(scene: Scene, _: int) -> None:
    scene.work(f"{RADAR}/radar", content=next(scene.scans))


def replay(scene: Scene, turn: int) -> None:
    period = f"--start {scan_time(3 * turn)} --end {scan_time(3 * turn + 2)}"
    scene.run(f"replay radar --url {scene.service.url} --domain replayed {period}")


def point_over_http(scene: Scene, turn: int) -> None:
    scene.ask("GET", f"{LATEST}/point", params=scene.places[turn])


def area(scene: Scene, _: int) -> None:
    cells, whole = footprint(scene.grid, scene.area), scene.forecast
    frames = whole.frames
    cut = replace(
        frames, grid=scene.grid.crop(*cells.window), rates_mm_h=frames.rates_mm_h[:, *cells.window]
    )
    span = Span(whole.issue_time, STEP_MIN, 0, LEADS)
    area_rain(cells, replace(whole, frames=cut), span, (), STORED)


def geotiff(scene: Scene, _: int) -> None:
    bands = [Band(lead, "", "mm/h", {}) for lead in scene.forecast.frames.rates_mm_h]
    geotiff_bytes(scene.grid, bands, {})


def tile(scene: Scene, turn: int) -> None:
    marks = tiles.cell_marks(RAIN, Field(scene.forecast.frames.rates_mm_h[turn]))
    under = tile_cover(scene.grid, TILE)
    tiles.tile_png(RAIN, under.highest(marks[under.window], tiles.HATCHED), crossed_out=False)


def tile_over_http(scene: Scene, turn: int) -> None:
    scene.ask("GET", "{}/tiles/{}/{}/{}/{}.png".format(LATEST, STEP_MIN * (turn + 1), *TILE))


def edr_position(scene: Scene, turn: int) -> None:
    coords = "POINT({lon} {lat})".format_map(scene.places[turn])
    scene.ask("GET", "/edr/collections/radar/position", params={"coords": coords})


def edr_area(scene: Scene, turn: int) -> None:
    query = {"coords": scene.area.buffer(-1e-5 * turn).wkt, "datetime": scan_time(SCANS + 11)}
    scene.ask("GET", "/edr/collections/radar/area", params=query)


def save_watches(scene: Scene, turn: int) -> None:
    """With new names, so that they are evaluated again."""
    for feature in scene.watches["features"]:
        feature["properties"]["name"] = f"{feature['id']} of turn {turn}"
    scene.ask("POST", f"{RADAR}/watches", json=scene.watches)
    wait_until_idle(scene.service)


def serve(scene: Scene, _: int) -> None:
    started = scene.launch("serve", "--config", scene.folder / "domains.toml")
    started.wait_for_reply("/healthz")
    started.http.post(f"{RADAR}/radar", content=scene.read("radar/00.nc")).raise_for_status()
    started.wait_for_reply(LATEST)


def demo(scene: Scene, _: int) -> None:
    scene.launch("demo").wait_for_reply("/v1/domains/demo/nowcasts/latest")


# In the order of their requests: those that add to the service come last.
FEATURES = {
    "help": command("--help"),
    "models": command("models", get(f"{RADAR}/models")),
    "inspect-gauges": command("inspect gauges.csv"),
    "inspect-radar": command("inspect radar/00.nc"),
    "init": command("init radar --out {new}.toml"),
    "grid-gauges": command("grid gauges.csv --domain guizhou --out out.nc"),
    "grid-radar": command("grid radar --out out.nc"),
    "forecast-gauges": forecast("gauges.csv", "gauges", "rainfront"),
    "forecast-radar": forecast("radar", "radar", "rainfront"),
    "optical-flow": forecast("radar", "radar", "optical-flow"),
    "forecast-geojson": command("forecast radar --out out.geojson"),
    "forecast-png": command("forecast radar --out out.png"),
    "forecast-gif": command("forecast radar --out out.gif"),
    "hindcast": command("hindcast radar --every 30 --out out.nc"),
    "evaluate": command("evaluate radar --every 60 --out {new}"),
    "train": command("train {training} --arch rainfront --steps 5 --out {new}"),
    "latest": Feature(http=get(LATEST)),
    "point": Feature(http=point_over_http),
    "points": Feature(
        http=lambda scene, _: scene.ask("POST", f"{LATEST}/points", json={"points": scene.places})
    ),
    "area": Feature(
        area, http=lambda scene, _: scene.ask("POST", f"{LATEST}/area", json=mapping(scene.area))
    ),
    "contours": Feature(
        lambda scene, _: contour_features(scene.grid, scene.forecast.frames.rates_mm_h[5]),
        http=get(f"{LATEST}/contours.geojson", lead=30),
    ),
    "netcdf": Feature(
        lambda scene, _: forecast_bytes(scene.forecast), http=get(f"{LATEST}/grid.nc")
    ),
    "total": Feature(http=get(f"{LATEST}/total.nc")),
    "geotiff": Feature(geotiff, http=get(f"{LATEST}/grid.tif")),
    "tile": Feature(tile, http=tile_over_http, most_turns=LEADS - 1),
    "edr-position": Feature(http=edr_position),
    "edr-area": Feature(http=edr_area),
    "stations": Feature(http=get(f"{GAUGES}/stations")),
    "scores": Feature(http=get(f"{RADAR}/scores")),
    "watches": Feature(http=get(f"{RADAR}/watches")),
    "alerts": Feature(http=get(f"{RADAR}/alerts")),
    "metrics": Feature(http=get("/metrics")),
    "save-watches": Feature(http=save_watches),
    "upload-gauges": Feature(http=upload_gauges),
    "upload-radar": Feature(http=upload_radar),
    "replay": Feature(http=replay, most_turns=1),
    "backup": command("backup {new}.zip --data-dir {data}"),
    "restore": command("restore {backup} --data-dir {new}"),
    "keys": command("keys create {new} --scope read --data-dir keys"),
    "doctor": Feature(cli=lambda scene, _: scene.run("doctor --data-dir {data}")),
    "serve": Feature(cli=serve, most_turns=1),
    "demo": Feature(cli=demo, most_turns=1),
}
