"""A message's page: its turn, the messages around it, and its content."""

from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from continuity.admin import content, reading
from continuity.admin.base import read_store
from continuity.admin.formats import exact_duration, exactly
from continuity.admin.identity_page import IdentityPage
from continuity.admin.inbox import pauses, rows, timeline
from continuity.admin.pages import SEE_CONTENT, url_of
from continuity.admin.reading.versions import changes_url, urls_of
from continuity.db.transactions import Transaction
from continuity.errors import ContinuityError, Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage, PastSnapshot, SessionSnapshot
from continuity.protocol import frames
from continuity.protocol.messages import GetMessage
from continuity.protocol.streams import ReadStream
from continuity.store.messages import parts, reply_parts
from continuity.types import DONE, PENDING_STATES, RUNNING, InReplyTo

SHOWN = {"most_lines": 5000, "most_characters": 200_000}
# The chat routes begin a chunk with this byte if it is JSON, such as a tool's call, and not text.
EVENT = b"\xff"


class MessagePage(IdentityPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        row, messages = rows.named_in_query(self), rows.kept(self.lease.now)
        leader = InboxMessage.objects.filter(pk=row.leader).first() if row.leader else None
        describe = partial(rows.describe, self)
        taken = messages.filter(identity=self.identity, leader=row.id).order_by("number")
        sent = messages.filter(caused_by=row.id).order_by("sent_at", "identity", "number")
        return self.render(
            "message",
            _("Message %s") % row.message_id,
            row=describe([row])[0],
            sent_at=exactly(row.sent_at),
            pauses=pauses.covering(self) if row.state in PENDING_STATES else [],
            taken_by=leader and self._link_to(leader.identity, leader.message_id),
            taken=self.paged("taken", taken if row.has_followers else taken.none(), describe),
            sent=self.paged("sent", sent, describe),
            saved=self._saved(leader or row),
            **self._cause(row),
            **self._timeline(row, leader or row),
            **(self._content(row) if self.may(SEE_CONTENT) else {}),
        )

    def _timeline(self, row: InboxMessage, leader: InboxMessage) -> dict[str, object]:
        try:
            spans = read_store(lambda txn: timeline.read(txn, row, leader))
        except (Corruption, EncryptionKeyMissing) as error:
            return {"no_timeline": error.detail}
        for each in spans:
            each.error = rows.as_permitted(self.request, each.error)
        return {"timeline": spans, "took": spans and exact_duration(timeline.length(spans))}

    def _saved(self, leader: InboxMessage) -> dict[str, object] | None:
        """The turn's token finds its version, in whichever session was bound then."""
        if leader.state != DONE or not leader.started_at:
            return None
        if leader.entry is None:
            return {"adapter_links": self.is_kept_by_adapter and reading.links(self)}
        saved = {"session_id__in": self.sessions.values("pk"), "entry": leader.entry}
        for model in (SessionSnapshot, PastSnapshot):
            versions: Any = model.objects.filter(**saved, fencing_token=leader.fencing_token)
            if version := versions.first():
                session = self.sessions.filter(pk=version.session_id).first()
                return {
                    "entry": leader.entry,
                    "number": version.checkpoint_version,
                    "compare": session and changes_url(self, session, leader.entry),
                    **urls_of(self, version.session_id, leader.entry),
                }
        return {"entry": leader.entry}

    def _cause(self, row: InboxMessage) -> dict[str, object]:
        """The message that this one is a reply to, or else the message whose turn sent it."""

        def read(transaction: Transaction) -> InReplyTo | None:
            payload = parts.fetch(transaction, [row], parts.REPLY).get(row.id)
            return reply_parts.read(transaction, row, payload)

        try:
            about = read_store(read)
        except (Corruption, EncryptionKeyMissing) as error:
            return {"in_reply_to": {"error": error.detail}}
        if about:
            ending = {"state": about.state, "error": rows.as_permitted(self.request, about.error)}
            return {"in_reply_to": self._link_to(about.identity, about.message_id) | ending}
        sender = row.caused_by and rows.kept(self.lease.now).filter(pk=row.caused_by).first()
        return {"sent_by": sender and self._link_to(sender.identity, sender.message_id)}

    def _link_to(self, identity: str, message_id: str) -> dict[str, Any]:
        url = url_of(self.site, identity, "message", id=message_id, **self.way_back)
        return {"url": url, "label": f"{identity}/{message_id}"}

    def _content(self, row: InboxMessage) -> dict[str, object]:
        shown = []
        try:
            if message := self.backend.run(GetMessage(row.identity, row.message_id)):
                labelled = {_("Data"): message.data, _("Result"): message.result}
                present = ((label, data) for label, data in labelled.items() if data is not None)
                shown += [(label, content.preview(data, **SHOWN)) for label, data in present]
            shown += self._output(row)
        except ContinuityError as error:
            return {"parts": shown, "unreadable": error.detail}
        return {"parts": shown}

    def _output(self, row: InboxMessage) -> list[tuple[str, content.Preview]]:
        page = self.backend.run(ReadStream(row.identity, row.message_id))
        if not (page and page.piece.data):
            return []
        runs = groupby(frames.split(page.piece.data), lambda chunk: chunk.startswith(EVENT))
        lines = b"\n".join(
            b"\n".join(each[1:] for each in run) if are_events else b"".join(run)
            for are_events, run in runs
        )
        preview = content.preview(lines, **SHOWN)
        label = _("Output so far") if page.state == RUNNING else _("Output")
        return [(label, replace(preview, is_cut=preview.is_cut or page.has_more))]
