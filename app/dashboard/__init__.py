"""The dashboard at `/`, and `/docs`."""

from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from app.settings import Settings


def add_pages(app: FastAPI, settings: Settings) -> None:
    app.add_api_route("/", lambda: RedirectResponse("docs"), include_in_schema=False)
