"""Reads a file with one `{"id": ..., "messages": [...]}` on each line."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Message = dict[str, Any]


class TranscriptError(Exception):
    pass


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: list[Message]


def read_first(path: Path) -> Conversation:
    return next(read_all(path))


def read_all(path: Path) -> Iterator[Conversation]:
    is_empty = True
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, start=1):
                if line.strip():
                    is_empty = False
                    yield _parse(line, f"{path}, line {number}")
    except OSError as error:
        raise TranscriptError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TranscriptError(f"{path}: not UTF-8; save it in that encoding") from None
    if is_empty:
        raise TranscriptError(f"{path}: the file has no conversation")


def _parse(line: str, where: str) -> Conversation:
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise TranscriptError(f"{where}: not a whole JSON object on one line ({error})") from None
    messages = parsed.get("messages") if isinstance(parsed, dict) else None
    if not isinstance(messages, list) or not all(isinstance(each, dict) for each in messages):
        raise TranscriptError(f'{where}: expected an object whose "messages" is a list of objects')
    if len(messages) < 2:
        raise TranscriptError(f"{where}: a conversation needs at least two messages")
    return Conversation(str(parsed.get("id", "unnamed")), messages)
