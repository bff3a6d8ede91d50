"""For the loops that run beside the API, which no error may end."""

import logging
from collections.abc import Callable
from typing import Any

from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

logger = logging.getLogger(__name__)


def succeeds(task: str, step: Callable[..., None], *arguments: Any) -> bool:
    """Logs a failure: an outage in one line, and anything else with its traceback."""
    try:
        step(*arguments)
    except Exception as error:
        outage = isinstance(error, OSError | RedisError | SQLAlchemyError)
        logger.error("cannot %s: %s", task, getattr(error, "orig", error), exc_info=not outage)
        return False
    return True
