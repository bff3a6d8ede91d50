"""Routes for tiles."""

from fastapi import APIRouter

router = APIRouter()
