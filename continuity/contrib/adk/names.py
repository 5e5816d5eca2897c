"""The identities of an app's state, a user's state and a session. Each is a prefix of the next."""

from dataclasses import dataclass

from continuity.contrib import naming
from continuity.protocol import validation

# In bytes. Stored identities depend on these for ever.
MAX_APP, MAX_USER = 64, 80
SEPARATOR = ":"


@dataclass(frozen=True)
class Names:
    prefix: str

    def of_app(self, app_name: object) -> str:
        return self.prefix + _part(app_name, "app_name", MAX_APP) + SEPARATOR

    def of_user(self, app_name: object, user_id: object) -> str:
        return self.of_app(app_name) + _part(user_id, "user_id", MAX_USER) + SEPARATOR

    def of_session(self, app_name: object, user_id: object, session_id: object) -> str:
        """ADK's own services ignore the white space around a session's id."""
        if not (stripped := naming.text_of(session_id, "session_id").strip()):
            raise validation.invalid("session_id", "must not be empty")
        start = self.of_user(app_name, user_id)
        room = validation.MAX_TEXT - len(start.encode())
        return start + _part(stripped, "session_id", room)

    def is_session(self, identity: str) -> bool:
        return not identity.endswith(SEPARATOR)

    def ids_in(self, identity: str) -> tuple[str | None, str | None]:
        """The user id and session id in a session's identity. A shortened id gives None."""
        match identity.removeprefix(self.prefix).split(SEPARATOR):
            case [_, user_id, session_id]:
                return _whole(user_id), _whole(session_id)
        return None, None


def _part(given: object, field: str, room: int) -> str:
    return naming.fitted(naming.escaped(given, field).replace(SEPARATOR, "%3A"), room)


def _whole(part: str) -> str | None:
    return None if naming.SHORTENED in part else naming.unescaped(part)
