"""OGC API - Environmental Data Retrieval."""

from fastapi import APIRouter

from app.api.edr import metadata, queries

router = APIRouter(tags=["edr"])
router.include_router(metadata.router)
router.include_router(queries.router)
