"""Describe and log a part of the report that raised an exception."""

import logging

logger = logging.getLogger(__name__)


def log_failure(subject: str, error: Exception) -> str:
    """Log that ``subject`` failed, and return the message for the page."""
    message = f"{subject} failed, and is missing from the report. {type(error).__name__}: {error}"
    logger.warning("%s", message)
    logger.debug("Traceback of the failure", exc_info=error)
    return message
