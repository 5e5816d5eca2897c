"""A MySQL server that is set up for group replication. Only a single primary is allowed."""

from django.core.exceptions import ImproperlyConfigured

from continuity.db.dialects.mysql import MySQL

MULTI_PRIMARY = "is in a replication group with several primaries"


class GroupMember(MySQL):
    def is_in_use(self) -> bool:
        return bool(self._variable("group_replication_group_name"))

    def catch_up(self) -> None:
        # In every call, because a group can change its mode while connections stay open.
        if not self._variable("group_replication_single_primary_mode"):
            raise ImproperlyConfigured(
                f"The database {self.connection.alias!r} {MULTI_PRIMARY}, where a superseded "
                "worker's write could commit. Switch the group to single-primary mode."
            )

    def is_still_member(self) -> bool:
        return self._fetch(
            "SELECT member_state FROM performance_schema.replication_group_members "
            "WHERE member_id = @@server_uuid"
        ) == ("ONLINE",)
