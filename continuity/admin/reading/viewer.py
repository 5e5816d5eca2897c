"""What a page shows of a document: a stretch of its conversation, or of its raw content."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from continuity.admin import content
from continuity.admin.pages import Page
from continuity.admin.reading import conversation, message_lists
from continuity.admin.reading.message_lists import MessageList

MESSAGES = 50
RAW_BYTES = {"json": 64 * 1024, "text": 64 * 1024, "binary": 16 * 1024}
OTHER_LINES, OTHER_CHARACTERS = 500, 50_000

Context = Mapping[str, Any]


@dataclass(frozen=True)
class Viewer:
    page: Page
    url: Callable[..., str]
    """Makes this document's URL. Keyword arguments become further query parameters."""
    document: content.Content

    def context(self) -> Context:
        lists, is_too_intricate = [], False
        try:
            if self.document.kind == "json":
                lists = message_lists.message_lists(self.document.data)
        except message_lists.TooIntricate:
            is_too_intricate = True
        if lists and self.page.request.GET.get("view") != "raw":
            return {"chat": self._chat(lists)}
        return {
            "raw": self._raw(),
            "chat_url": bool(lists) and self.url(),
            "is_too_intricate": is_too_intricate,
        }

    def _raw(self) -> Context:
        size, total = RAW_BYTES[self.document.kind], len(self.document.data)
        last = max(1, -(-total // size))
        number = max(1, min(number_in(self.page, "p", 1), last))
        return {
            "kind": content.KIND_LABELS[self.document.kind],
            "text": "\n".join(self.document.lines((number - 1) * size, number * size)),
            "is_empty": not total,
            "pager": pager(number, last, lambda to: self.url(view="raw", p=to)),
        }

    def _chat(self, lists: list[MessageList]) -> Context:
        which = min(number_in(self.page, "list", 0), len(lists) - 1)
        messages, data = lists[which], self.document.data
        total = len(messages)
        last = max(min(MESSAGES, total), min(number_in(self.page, "to", total), total))
        first = max(1, last - MESSAGES + 1)

        def url(to: int, anchor: int = 0) -> str:
            return self.url(list=which, to=to) + f"#message-{anchor}" * bool(anchor)

        def row(number: int) -> Context:
            span = message_lists.span_of_item(data, *messages.starts[number - 1 : number + 1])
            return {
                "number": number,
                "message": conversation.shown(data, span),
                "url": url(last, number),
                "raw_url": self._raw_url(span.start),
            }

        rows = [row(number) for number in range(first, last + 1)]
        return {
            "rows": rows,
            "first": first,
            "last": last,
            "total": total,
            "oldest": first > 1 and url(MESSAGES, 1),
            "older": first > 1 and url(first - 1),
            "newer": last < total and url(last + MESSAGES, last + 1),
            "newest": last < total and url(total),
            "lists": [
                (content.visible(each.label), len(each), each is not messages and self.url(list=at))
                for at, each in enumerate(lists)
            ],
            "raw_url": rows[-1]["raw_url"],
            "around": self._around(messages),
        }

    def _raw_url(self, offset: int) -> str:
        size = RAW_BYTES[self.document.kind]
        page = offset // size
        return self.url(view="raw", p=page + (offset >= self.document.cut_from(page * size)))

    def _around(self, messages: MessageList) -> content.Readable | None:
        """The rest of the document."""
        if not messages.path:
            return None
        data, most = self.document.data, content.LARGEST_PARSED + 1
        start, end = messages.starts[0], messages.starts[-1]
        stand_in = '"({})"'.format(_("the conversation")).encode()
        rest = data[: min(start, most)] + stand_in + data[end : end + most]
        return content.readable(rest, most_lines=OTHER_LINES, most_characters=OTHER_CHARACTERS)


def number_in(page: Page, name: str, default: int) -> int:
    return page.number(name) if name in page.request.GET else default


def pager(number: int, last: int, url: Callable[[int], str]) -> Context:
    return {
        "number": number,
        "count": last,
        "first": number > 1 and url(1),
        "previous": number > 1 and url(number - 1),
        "next": number < last and url(number + 1),
        "last": number < last and url(last),
    }
