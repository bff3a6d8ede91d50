"""Routes for alerts."""

from fastapi import APIRouter

router = APIRouter()
