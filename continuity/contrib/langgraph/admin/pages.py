"""The list of a thread's checkpoints, and the page of one."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from continuity.admin import exact_json
from continuity.admin.content import Content, shortened, visible
from continuity.admin.formats import in_utc
from continuity.admin.identity_page import IdentityPage
from continuity.admin.pages import SEE_CONTENT
from continuity.admin.reading import Links, diff_view
from continuity.admin.reading.versions import attachment
from continuity.admin.reading.viewer import TemplateContext, Viewer, pager
from continuity.contrib.langgraph.admin import queries
from continuity.contrib.langgraph.admin.document import document_of, fields_of, state_of, unanswered
from continuity.contrib.langgraph.admin.queries import StoredCheckpoint
from continuity.contrib.langgraph.tables.rows import digest
from continuity.errors import NotFound
from continuity.protocol import validation

ROOT = digest("")
LONGEST_CELL = 300


def links(page: IdentityPage) -> Links:
    if not page.backend.run(queries.HasCheckpoints(page.identity)):
        return []
    return [
        (_("Read the latest checkpoint"), page.url("checkpoint")),
        (_("All checkpoints"), page.url("checkpoints")),
    ]


class _ThreadPage(IdentityPage):
    permission = SEE_CONTENT

    @property
    def graph(self) -> str | None:
        given = self.request.GET.get("graph")
        return validation.key(given, "graph") if given else None

    def describe(self, stored: StoredCheckpoint) -> TemplateContext:
        metadata, checkpoint = (
            fields_of(stored.own.get(key)) for key in ("metadata", "checkpoint")
        )
        url = partial(self.url, "checkpoint", graph=stored.graph)
        return {
            "id": stored.id,
            "problem": stored.problem,
            "namespace": _cell(stored.namespace),
            "nodes": _cell(" > ".join(each.split(":")[0] for each in stored.namespace.split("|"))),
            "step": _cell(metadata.get("step")),
            "source": _cell(metadata.get("source")),
            "saved": _time(checkpoint.get("ts")),
            "changed": _cell(checkpoint.get("updated_channels")),
            "pending": _cell(list(dict.fromkeys(write["channel"] for write, _ in stored.writes))),
            "url": url(id=stored.id),
            "parent": stored.parent and url(id=stored.parent),
            "changes": stored.parent and url(id=stored.id, show="changes"),
            "download": url(id=stored.id, show="download"),
            "same_graph": self.url("checkpoints", graph=stored.graph),
        }


class CheckpointList(_ThreadPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        asked = queries.ListCheckpoints(self.identity, self.graph, self.number("p", 1))
        listing = self.backend.run(asked)
        url = partial(self.url, "checkpoints", graph=self.graph or "")
        return self.render(
            "langgraph/checkpoints",
            _("Checkpoints"),
            checkpoints=[self.describe(each) for each in listing.checkpoints],
            pager=pager(listing.page, listing.pages, lambda to: url(p=to)),
            all_graphs=self.graph and self.url("checkpoints"),
        )


class CheckpointPage(_ThreadPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        given, show = request.GET.get("id"), request.GET.get("show")
        stored = self._read(validation.holder(given, "id") if given else None)
        if show == "download":
            data = document_of(stored, for_download=True).data
            return attachment(data, self.identity, stored.id, ending="json")
        url = partial(self.url, "checkpoint", graph=stored.graph, id=stored.id)
        about = self.describe(stored)
        title = _("Checkpoint of step %s") % about["step"] if about["step"] else _("Checkpoint")
        other = request.GET.get("old", "").strip()
        if show == "changes" and (
            old_id := validation.holder(other, "old") if other else stored.parent
        ):
            old, new = state_of(self._read(old_id)), state_of(stored)
            omissions = list(dict.fromkeys(new.omissions + old.omissions))
            shown = diff_view.context(self, partial(url, show=show, old=old_id), old.data, new.data)
            shown = {**shown, "compared_with": {"id": old_id, "url": url(id=old_id)}}
        else:
            document = document_of(stored)
            omissions = document.omissions
            viewer = Viewer(self, url, Content(document.data), unanswered(stored))
            shown = {"viewer": viewer.context()}
        return self.render(
            "langgraph/checkpoint",
            title,
            checkpoint=about,
            omissions=[visible(each) for each in omissions],
            replayed=_cell(list(stored.updates)),
            is_partly_copied=stored.is_partly_copied,
            all_checkpoints=self.url("checkpoints"),
            **self._neighbours(stored, as_changes="viewer" not in shown),
            **shown,
        )

    def _neighbours(self, stored: StoredCheckpoint, as_changes: bool) -> TemplateContext:
        def nearest(others: list[TemplateContext]) -> object:
            return others and ((as_changes and others[0]["changes"]) or others[0]["url"])

        found = self.backend.run(queries.ListNeighbours(self.identity, stored.graph, stored.id))
        before, after = (
            [self.describe(each) for each in side if not each.problem] for side in found
        )
        return {
            "neighbours": {"previous": nearest(before), "next": nearest(after)},
            "others": [*reversed(after), *before],
            "comparison": {"graph": stored.graph, "id": stored.id, "show": "changes"},
        }

    def _read(self, checkpoint_id: str | None) -> StoredCheckpoint:
        asked = queries.ReadCheckpoint(self.identity, self.graph or ROOT, checkpoint_id)
        if (stored := self.backend.run(asked)) is None:
            raise NotFound(_("That checkpoint is not kept, or not any more."))
        return stored


def _cell(value: object) -> str:
    """A short text for a string, a number, or a list of channels."""
    if isinstance(value, int | float | exact_json.Verbatim):
        value = exact_json.write(value).decode()
    if isinstance(value, list):
        value = ", ".join(each for each in value if isinstance(each, str))
    return visible(shortened(value, LONGEST_CELL)) if isinstance(value, str) else ""


def _time(value: object) -> str | None:
    with suppress(ValueError, OverflowError):
        return in_utc(datetime.fromisoformat(_cell(value)).astimezone(UTC))
    return None
