"""What a page shows of a document: some messages of its conversation, or a page of raw content."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from continuity.admin import content
from continuity.admin.identity_page import IdentityPage
from continuity.admin.reading import conversation, message_lists
from continuity.admin.reading.message_lists import MessageList
from continuity.admin.reading.shapes import ChatMessage

MESSAGES = 50
RAW_BYTES = {"json": 64 * 1024, "text": 64 * 1024, "binary": 16 * 1024}
OTHER_LINES, OTHER_CHARACTERS = 500, 50_000

TemplateContext = Mapping[str, Any]


@dataclass(frozen=True)
class Viewer:
    page: IdentityPage
    url: Callable[..., str]
    """Makes this document's URL. Keyword arguments become further query parameters."""
    document: content.Content
    pending: Sequence[ChatMessage] = ()
    """What comes after the conversation's last message, and is stored apart from it."""

    def context(self) -> TemplateContext:
        lists = message_lists.find(self.document.values)
        which = min(self.page.number("list", 0), len(lists) - 1)
        if lists and self.page.request.GET.get("view") != "raw":
            return {"chat": self._chat(lists, which)}
        return {
            "raw": self._raw(lists[which].items if lists else []),
            "chat_url": bool(lists) and self.url(),
            "is_too_large_to_parse": self.document.is_too_large_to_parse,
        }

    def _raw(self, messages: list[object]) -> TemplateContext:
        """The page whose number is asked for, or the page on which a given message starts."""
        size, total = RAW_BYTES[self.document.kind], len(self.document.laid_out)
        last, number = max(1, -(-total // size)), self.page.number("p", 1)
        if 0 < (message := self.page.number("message", 0)) <= len(messages):
            offset = self.document.offset_of(messages[message - 1])
            number = offset // size + (offset >= self.document.cut_from(offset // size * size))
        number = max(1, min(number, last))
        lines = self.document.lines((number - 1) * size, number * size)
        return {
            "kind": content.KIND_LABELS[self.document.kind],
            "text": content.visible("\n".join(lines)),
            "is_empty": not total,
            "pager": pager(number, last, lambda to: self.url(view="raw", p=to)),
        }

    def _chat(self, lists: list[MessageList], which: int) -> TemplateContext:
        messages = lists[which]
        total = len(messages.items)
        last = max(min(MESSAGES, total), min(self.page.number("to", total), total))
        first = max(1, last - MESSAGES + 1)

        def url(to: int, anchor: int = 0) -> str:
            return self.url(list=which, to=to) + f"#message-{anchor}" * bool(anchor)

        def row(number: int) -> TemplateContext:
            return {
                "number": number,
                "message": conversation.shown(messages.items[number - 1]),
                "url": url(last, number),
                "raw_url": self.url(view="raw", list=which, message=number),
            }

        rows = [row(number) for number in range(first, last + 1)]
        return {
            "rows": rows,
            "pending": last == total
            and list(map(conversation.shown_message, self.pending[-MESSAGES:])),
            "first": first,
            "last": last,
            "total": total,
            "oldest": first > 1 and url(MESSAGES, 1),
            "older": first > 1 and url(first - 1),
            "newer": last < total and url(last + MESSAGES, last + 1),
            "newest": last < total and url(total),
            "lists": [
                (content.visible(each.label), len(each.items), at != which and self.url(list=at))
                for at, each in enumerate(lists)
            ],
            "raw_url": rows[-1]["raw_url"],
            "around": self._around(messages),
        }

    def _around(self, messages: MessageList) -> content.Preview | None:
        """The rest of the document. Call this last: it replaces the messages with a placeholder."""
        if not messages.path:
            return None
        messages.items[:] = ["({})".format(_("the conversation"))]
        return content.preview_json(
            self.document.values, most_lines=OTHER_LINES, most_characters=OTHER_CHARACTERS
        )


def pager(number: int, last: int, url: Callable[[int], str]) -> TemplateContext:
    return {
        "number": number,
        "count": last,
        "first": number > 1 and url(1),
        "previous": number > 1 and url(number - 1),
        "next": number < last and url(number + 1),
        "last": number < last and url(last),
    }
