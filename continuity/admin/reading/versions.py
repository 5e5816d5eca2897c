"""The pages that show what is in a version."""

import re
from functools import partial

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from continuity.admin import actions
from continuity.admin.content import Content
from continuity.admin.formats import in_utc
from continuity.admin.identity_page import IdentityPage
from continuity.admin.pages import SEE_CONTENT
from continuity.admin.reading import diff_view
from continuity.admin.reading.viewer import Viewer
from continuity.models import SessionSnapshot
from continuity.types import Snapshot

SESSIONS_OFFERED = 100


def links(page: IdentityPage) -> list[tuple[str, str]]:
    """A link to the bound session's latest version. Without a record, uses the newest session."""
    saved = page.sessions.filter(pk=page.record.session_id) if page.record else page.sessions
    return [
        (_("Read the latest version"), page.url("version", session=session_id, entry=entry))
        for session_id, entry in saved.values_list("pk", "entry")[:1]
    ]


def urls_of(page: IdentityPage, session_id: str, entry: int) -> dict[str, str]:
    """The URLs of a version's pages, for those pages that the user may open."""
    names = ["version", "download"] if page.may(SEE_CONTENT) else []
    if actions.RestorePage.is_offered(page):
        names.append("restore")
    return {name: page.url(name, session=session_id, entry=entry) for name in names}


def changes_url(page: IdentityPage, session: SessionSnapshot, entry: int) -> str | None:
    """Compares a version with the one before it. None unless both are kept and may be read."""
    if not (session.oldest_entry < entry <= session.entry and page.may(SEE_CONTENT)):
        return None
    earlier = {"old_session": session.pk, "old_entry": entry - 1}
    return page.url("compare", session=session.pk, entry=entry, **earlier)


class ContentPage(IdentityPage):
    permission = SEE_CONTENT

    def describe(self, snapshot: Snapshot, entry: int) -> dict[str, object]:
        urls = urls_of(self, snapshot.session_id, entry)
        return {"info": snapshot, "entry": entry, "saved": in_utc(snapshot.saved_at), **urls}

    def neighbours(self, session_id: str, entry: int, *, as_changes: bool) -> dict[str, object]:
        def url(other: int) -> str | None:
            if not (session and session.oldest_entry <= other <= session.entry):
                return None
            changes = as_changes and changes_url(self, session, other)
            return changes or self.url("version", session=session_id, entry=other)

        session = self.sessions.filter(pk=session_id).first()
        changes = session and not as_changes and changes_url(self, session, entry)
        return {"previous": url(entry - 1), "next": url(entry + 1), "changes": changes}

    def comparison_form(self, session_id: str, entry: int) -> dict[str, object]:
        recent = self.sessions.values_list("pk", flat=True)[:SESSIONS_OFFERED]
        return {
            "url": self.url("compare"),
            "sessions": dict.fromkeys([session_id, *recent]),
            "entry": entry,
        }


class PreviewPage(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        snapshot, entry = self.load()
        url = partial(self.url, "version", session=snapshot.session_id, entry=entry)
        return self.render(
            "version",
            _("Entry %d") % entry,
            version=self.describe(snapshot, entry),
            neighbours=self.neighbours(snapshot.session_id, entry, as_changes=False),
            viewer=Viewer(self, url, Content(snapshot.data)).context(),
            comparison=self.comparison_form(snapshot.session_id, max(1, entry - 1)),
        )


class ComparePage(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        (old, old_entry), (new, entry) = self.load("old_"), self.load()
        which = {"session": new.session_id, "entry": entry}
        url = partial(self.url, "compare", **which, old_session=old.session_id, old_entry=old_entry)
        return self.render(
            "compare",
            _("Changes from entry %(old)d to entry %(new)d") % {"old": old_entry, "new": entry},
            neighbours=self.neighbours(new.session_id, entry, as_changes=True),
            old=self.describe(old, old_entry),
            version=self.describe(new, entry),
            comparison=self.comparison_form(old.session_id, old_entry),
            **diff_view.context(self, url, old.data, new.data),
        )


class DownloadPage(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        snapshot, entry = self.load()
        names = self.identity, snapshot.session_id, entry
        return attachment(snapshot.data, *names, ending=Content(snapshot.data).file_ending)


def attachment(data: bytes, *names: object, ending: str) -> HttpResponse:
    name = re.sub(r"[^\w-]", "_", "-".join(str(each)[:40] for each in names))
    headers = {
        "Content-Disposition": content_disposition_header(True, f"{name}.{ending}"),
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(data, "application/octet-stream", headers=headers)
