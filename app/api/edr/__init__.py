"""Routes for edr."""

from fastapi import APIRouter

router = APIRouter()
