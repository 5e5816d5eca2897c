"""A snapshot that is one JSON object, with the name and version of its format."""

import json
from dataclasses import dataclass
from typing import Any

from continuity.errors import Corruption
from continuity.protocol import validation


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    described: str
    fields: dict[str, type]
    optional: tuple[str, ...] = ()
    """The fields that an earlier release did not write. They default to empty."""

    def encode(self, content: dict[str, Any], given_as: str) -> bytes:
        document = {"format": self.name, "version": self.version, **content}
        try:
            return json.dumps(document, separators=(",", ":")).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise validation.invalid(given_as, f"must be JSON values: {error}") from None

    def decode(self, data: bytes, identity: str) -> dict[str, Any]:
        """Unreadable bytes raise: if they counted as empty, the next change would replace them."""
        try:
            document = json.loads(data)
        except (ValueError, RecursionError):
            document = None
        if isinstance(document, dict):
            document = {name: self.fields[name]() for name in self.optional} | document
        match document:
            case {"format": self.name, "version": version} if version != self.version:
                raise Corruption(
                    f"The snapshot of {identity!r} has format version {version!r:.20}, and this "
                    f"release of django-continuity reads version {self.version}."
                )
            case {"format": self.name, "version": _} if all(
                isinstance(document.get(name), kind) for name, kind in self.fields.items()
            ):
                return {name: document[name] for name in self.fields}
        raise Corruption(f"The snapshot of {identity!r} is not {self.described}.")
