"""Routes for candidates."""

from fastapi import APIRouter

router = APIRouter()
