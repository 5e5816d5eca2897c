"""Chat routes for the AI SDK and AG-UI, and the reply that a handler writes for them."""

from importlib import import_module
from typing import TYPE_CHECKING

from continuity.contrib.chat.reply import Reply, saved_history

if TYPE_CHECKING:
    from continuity.contrib.chat.views import chat_urls

__all__ = ["Reply", "chat_urls", "saved_history"]


def __getattr__(name: str) -> object:
    # A worker on a client need not have Django.
    if name == "chat_urls":
        return import_module(f"{__name__}.views").chat_urls
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
