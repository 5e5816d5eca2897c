"""Hands the operations to drf-spectacular. Defining an extension registers it."""

from typing import Any

from drf_spectacular.extensions import (
    OpenApiSerializerExtension,
    OpenApiSerializerFieldExtension,
    OpenApiViewExtension,
)
from drf_spectacular.utils import extend_schema, extend_schema_view

from continuity.api.base import StoreView
from continuity.api.inputs import CheckedField, Input
from continuity.api.openapi import examples
from continuity.api.openapi.operations import ALWAYS, OPERATIONS, Operation
from continuity.api.openapi.shapes import error_replies
from continuity.api.replies import Reply


class CheckedFieldExtension(OpenApiSerializerFieldExtension):
    target_class = CheckedField
    match_subclasses = True

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> Any:
        return self.target.json_schema | examples.of(self.target)


class InputNameExtension(OpenApiSerializerExtension):
    """Keeps our components apart from a host's own "Record" or "Lease"."""

    target_class: Any = Input
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return f"Continuity{type(self.target).__name__.removesuffix('Serializer')}"

    def map_serializer(self, auto_schema: Any, direction: Any) -> Any:
        return auto_schema._map_serializer(self.target, direction, bypass_extensions=True)


class ReplyNameExtension(InputNameExtension):
    target_class = Reply


class StoreViewExtension(OpenApiViewExtension):
    target_class = StoreView
    match_subclasses = True

    def view_replacement(self) -> Any:
        if self.target.schema is None:
            return self.target
        described = {method: _describe(each) for method, each in OPERATIONS[self.target].items()}
        stand_in = type(self.target.__name__, (self.target,), {"__doc__": self.target.__doc__})
        return extend_schema_view(**described)(stand_in)


def _describe(operation: Operation) -> Any:
    title = operation.name.title().replace("_", "")
    refusals = [*(ALWAYS if operation.needs_login else ()), *operation.refusals]
    return extend_schema(
        operation_id=f"continuity_{operation.name}",
        tags=["continuity"],
        request=operation.request,
        parameters=operation.parameters,
        responses=operation.success | error_replies(title, refusals),
    )
