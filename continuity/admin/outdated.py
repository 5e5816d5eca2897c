"""Says what has changed since a confirmation page was shown, and who changed it."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from continuity.admin.formats import EVENT_LABELS, LeaseStatus, who_did
from continuity.models import AuditEvent
from continuity.store.maintenance.interventions import Outdated, SeenState

MOST_EVENTS = 5


def explain(refusal: Exception, since: QuerySet[AuditEvent], lease: LeaseStatus) -> str:
    what = _change(refusal.seen, refusal.found) if isinstance(refusal, Outdated) else str(refusal)
    sentences = [what]
    if described := _describe_events(since.exclude(kind=AuditEvent.Kind.WRITE_REFUSED)):
        sentences.append(_("Meanwhile: %s.") % "; ".join(described))
    if lease.state == "live":
        sentences.append(_("It is held by %s.") % lease.row.holder)
    return " ".join(sentences)


def _change(seen: SeenState, found: SeenState) -> str:
    if seen.session_id and not found.session_id:
        return _("The record has been deleted since you looked.")
    if (seen.session_id, seen.generation) != (found.session_id, found.generation):
        return _(
            "Since you looked, it was bound to session %(session_id)s in generation %(generation)d."
        ) % vars(found)
    if seen.checkpoint_version != found.checkpoint_version:
        versions = {"seen": seen.checkpoint_version, "found": found.checkpoint_version}
        said = _("Since you looked, it went from version %(seen)d to %(found)d.") % versions
        advice = _("To stop a worker that keeps saving, revoke its lease first.")
        return f"{said} {advice}" if seen.fence == found.fence else said
    if seen.unversioned != found.unversioned:
        return _("What it has stored has changed since you looked.")
    if seen.fence != found.fence:
        fences = {"seen": seen.fence, "found": found.fence}
        return _("Since you looked, its fence went from %(seen)d to %(found)d.") % fences
    if seen.awaited != found.awaited:
        return _("A reply has come since you looked.")
    return _("A message has been sent to it, or retried, or a schedule set, since you looked.")


def _describe_events(events: QuerySet[AuditEvent]) -> list[str]:
    """If there are too many events, operators' events are chosen before workers'."""
    chosen = sorted(events.order_by("-by_operator", "-pk")[:MOST_EVENTS], key=lambda row: row.pk)
    described = [_describe_event(each) for each in chosen]
    if more := events.count() - len(chosen):
        described.append(_("and %d more") % more)
    return described


def _describe_event(event: AuditEvent) -> str:
    words = {"what": EVENT_LABELS.get(event.kind, event.kind), "who": who_did(event)}
    return _("%(what)s by %(who)s") % words if words["who"] else str(words["what"])
