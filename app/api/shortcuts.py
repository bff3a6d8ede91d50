"""Answers to pollers that skip the router."""

from fastapi import FastAPI

from workers.backend import Backend


def add_shortcuts(app: FastAPI, backend: Backend) -> None:
    pass
