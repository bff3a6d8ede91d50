"""Routes for watches."""

from fastapi import APIRouter

router = APIRouter()
