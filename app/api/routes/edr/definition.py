"""EDR's routes as OpenAPI 3.0, the version that the standard names and its clients look for."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

PATH = "/edr/api"
MEDIA_TYPE = "application/vnd.oai.openapi+json;version=3.0"

router = APIRouter()


@router.get(PATH, include_in_schema=False)
def get_definition(request: Request) -> JSONResponse:
    whole = request.app.openapi()
    paths = {path: each for path, each in whole["paths"].items() if path.startswith("/edr")}
    definition = {
        "openapi": "3.0.3",
        "info": whole["info"],
        "servers": [{"url": str(request.base_url).rstrip("/")}],
        "paths": _in_3_0(paths, whole["components"]["schemas"]),
        "components": {"securitySchemes": whole["components"]["securitySchemes"]},
    }
    return JSONResponse(definition, media_type=MEDIA_TYPE)


def _in_3_0(part: Any, schemas: dict[str, Any]) -> Any:
    """A part of a 3.1 document, with its references filled in."""
    if isinstance(part, list):
        return [_in_3_0(each, schemas) for each in part]
    if not isinstance(part, dict):
        return part
    part = dict(part)
    if part.get("anyOf", [])[1:] == [{"type": "null"}]:
        part = part.pop("anyOf")[0] | part | {"nullable": True}
    if "$ref" in part:
        part = schemas[part.pop("$ref").rpartition("/")[2]] | part
    if "examples" in part:
        part["example"] = part.pop("examples")[0]
    return {name: _in_3_0(each, schemas) for name, each in part.items()}
