"""A MySQL server that is set up for group replication. Only a single primary is allowed."""

from collections.abc import Iterator

from django.core.exceptions import ImproperlyConfigured

from continuity.db.dialects.base import Finding, Risk, untested
from continuity.db.dialects.mysql import MySQL

MULTI_PRIMARY = "is in a replication group with several primaries"
REMEDY = "Switch the group to single-primary mode."


class GroupMember(MySQL):
    def is_in_use(self) -> bool:
        return bool(self._variable("group_replication_group_name"))

    def catch_up(self) -> None:
        # Checked in every call, because a group can change its mode while connections stay open.
        if not self._variable("group_replication_single_primary_mode"):
            raise ImproperlyConfigured(
                f"The database {self.connection.alias!r} {MULTI_PRIMARY}, where a superseded "
                f"worker's write could commit. {REMEDY}"
            )

    def is_still_member(self) -> bool:
        return self._fetch(
            "SELECT member_state FROM performance_schema.replication_group_members "
            "WHERE member_id = @@server_uuid"
        ) == ("ONLINE",)

    def _cluster_findings(self) -> Iterator[Finding]:
        if self._variable("group_replication_single_primary_mode"):
            yield untested("a replication group with a single primary")
        else:
            yield Finding(Risk.OTHER_WRITERS, f"it {MULTI_PRIMARY}", REMEDY)
