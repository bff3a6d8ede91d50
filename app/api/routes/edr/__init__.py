"""OGC API - Environmental Data Retrieval."""

from fastapi import APIRouter

from app.api.routes.edr import definition, metadata, queries

router = APIRouter(tags=["edr"])
router.include_router(definition.router)
router.include_router(metadata.router)
router.include_router(queries.router)
