"""Reads which version of an identity's snapshot is current, for watch()."""

from collections.abc import Sequence

from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.protocol import validation
from continuity.store.waiting.readers import Reader, Reading
from continuity.store.waiting.selects import Row, Select
from continuity.waking.subscriptions import VERSION, version_of


class VersionReader(Reader):
    kind = VERSION

    def validate(self, key: str) -> None:
        validation.key(key, "identity")

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        rest = f"""
            FROM continuity_continuityrecord r
            JOIN continuity_sessionsnapshot s ON s.session_id = r.session_id
            WHERE r.identity IN {placeholders(keys)}
        """
        texts = ["r.identity", "s.session_id", "s.revision"]
        return [Select(texts, ["s.generation", "s.checkpoint_version"], rest, keys)]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        return dict.fromkeys(keys, Reading()) | {
            identity: Reading(version_of(session_id, generation, checkpoint_version, revision))
            for identity, session_id, revision, generation, checkpoint_version in results[0]
        }
