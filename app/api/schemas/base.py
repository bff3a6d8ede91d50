"""What all replies are built from."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WithJsonSchema

from rainfront.times import format_time

Stamp = Annotated[
    float,
    PlainSerializer(format_time, return_type=str),
    WithJsonSchema({"type": "string", "format": "date-time", "examples": ["2026-06-06T01:30:00Z"]}),
]
Links = Annotated[dict[str, str], Field(examples=[{"self": "/v1/domains/guizhou"}])]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)
