"""Routes for series."""

from fastapi import APIRouter

router = APIRouter()
