"""The pages that show what is in a version."""

import re

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from continuity.admin import actions, content
from continuity.admin.formats import in_utc
from continuity.admin.pages import SEE_CONTENT, Page
from continuity.admin.reading import diff
from continuity.models import SessionSnapshot
from continuity.types import Snapshot

PREVIEW_LINES = 5000
PREVIEW_CHARACTERS = 200_000
SESSIONS_OFFERED = 100


def links(page: Page) -> list[tuple[str, str]]:
    """To the newest version of the bound session, or without a record, of the newest session."""
    saved = SessionSnapshot.objects.filter(identity=page.identity)
    if page.record:
        saved = saved.filter(pk=page.record.session_id)
    newest = saved.order_by("-generation", "-checkpoint_version", "pk").values_list("pk", "entry")
    return [
        (_("Read the latest version"), page.url("version", session=session_id, entry=entry))
        for session_id, entry in newest[:1]
    ]


class ContentPage(Page):
    permission = SEE_CONTENT

    def describe(self, snapshot: Snapshot, entry: int) -> dict[str, object]:
        which = {"session": snapshot.session_id, "entry": entry}
        return {
            "info": snapshot,
            "entry": entry,
            "saved": in_utc(snapshot.saved_at),
            "preview": self.url("version", **which),
            "download": self.url("download", **which),
            "restore": actions.Restore.is_offered(self) and self.url("restore", **which),
        }

    def comparison_form(self, session_id: str, entry: int) -> dict[str, object]:
        saved = SessionSnapshot.objects.filter(identity=self.identity).order_by("-generation")
        recent = saved.values_list("pk", flat=True)[:SESSIONS_OFFERED]
        return {
            "url": self.url("compare"),
            "sessions": dict.fromkeys([session_id, *recent]),
            "entry": entry,
        }


class PreviewPage(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        snapshot, entry = self.load()
        return self.render(
            "version",
            _("Entry %d") % entry,
            version=self.describe(snapshot, entry),
            content=content.readable(
                snapshot.data, most_lines=PREVIEW_LINES, most_characters=PREVIEW_CHARACTERS
            ),
            comparison=self.comparison_form(snapshot.session_id, max(1, entry - 1)),
        )


class ComparePage(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        (old, old_entry), (new, entry) = self.load("old_"), self.load()
        return self.render(
            "compare",
            _("Changes from entry %(old)d to entry %(new)d") % {"old": old_entry, "new": entry},
            old=self.describe(old, old_entry),
            version=self.describe(new, entry),
            diff=diff.compare(old.data, new.data),
            comparison=self.comparison_form(old.session_id, old_entry),
        )


class Download(ContentPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        snapshot, entry = self.load()
        name = re.sub(r"[^\w-]", "_", f"{self.identity[:30]}-{snapshot.session_id[:30]}-{entry}")
        headers = {
            "Content-Disposition": content_disposition_header(True, f"{name}.bin"),
            "X-Content-Type-Options": "nosniff",
        }
        return HttpResponse(snapshot.data, "application/octet-stream", headers=headers)
