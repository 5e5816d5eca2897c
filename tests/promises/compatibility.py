"""Whether one list of docs/reference.md still has all that an earlier one had."""

import ast
import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Item:
    name: str
    ordered: list = field(default_factory=list)
    """What callers give by position, so that more can only follow."""
    unordered: set = field(default_factory=set)
    required: set = field(default_factory=set)

    def serves_callers_of(self, earlier):
        return (
            self.name == earlier.name
            and self.ordered[: len(earlier.ordered)] == earlier.ordered
            and self.unordered >= earlier.unordered
            and self.required <= earlier.required
        )


def signature(name, text):
    given = ast.parse(f"def f({text}): pass").body[0].args

    def with_defaults(arguments, defaults):
        defaults = [None] * (len(arguments) - len(defaults)) + defaults
        return [
            (each.arg, default and ast.unparse(default), each in given.posonlyargs)
            for each, default in zip(arguments, defaults, strict=True)
        ]

    positional = with_defaults(given.posonlyargs + given.args, given.defaults)
    keywords = with_defaults(given.kwonlyargs, given.kw_defaults)
    stars = {star for star, there in (("*", given.vararg), ("**", given.kwarg)) if there}
    required = {each for each, default, _ in positional + keywords if default is None}
    # A required parameter may become optional, but a default must stay as it is.
    defaults = {(each, default) for each, default, _ in positional + keywords if default}
    ordered = [(each, is_positional_only) for each, _, is_positional_only in positional]
    return Item(
        f"{name}()", ordered, {*(each[0] for each in keywords), *defaults, *stars}, required
    )


def parse(heading, text):
    if heading == "Routes":
        *methods, path = text.split()
        return Item(path, unordered=set(methods))
    if heading == "Commands":
        name, *words = text.split()
        flags = {each for each in words if each.startswith("-")}
        return Item(name, [each for each in words if each not in flags], flags)
    if call := re.fullmatch(r"([\w.]+)\((.*)\)", text):
        return signature(*call.groups())
    name, _, listed = text.partition(": ")
    members = listed.split(", ") if listed else []
    # Only Record keeps the order of its fields.
    return Item(name, members if name == "Record" else [], set(members))


def broken(heading, released, today):
    """The released items that nothing in today's list stands in for."""
    offered = [parse(heading, text) for text in today]
    return [
        text
        for text in released
        if not any(each.serves_callers_of(parse(heading, text)) for each in offered)
    ]
