"""Describes the API to drf-spectacular. Only imported when the host has that installed."""

from continuity.api.openapi import extensions  # noqa: F401
