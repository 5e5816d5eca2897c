"""What the API and the client have to agree on."""

from dataclasses import fields

from continuity import errors

# Raise this in each release that changes a private route, so that a mismatch is an error.
PROTOCOL = 3
PRIVATE = f"private/{PROTOCOL}/"

ERRORS: dict[str, type[errors.ContinuityError]] = {
    kind.code: kind for kind in vars(errors).values() if hasattr(kind, "code")
}


def carried_names(kind: type[errors.ContinuityError]) -> list[str]:
    """The fields that an error's reply has besides its code."""
    return [field.name for field in fields(kind) if field.name != "outcome_unknown"]


def header_for(field: str) -> str:
    return f"Continuity-{field.replace('_', '-').title()}"
