"""The store's rules over dicts, sharing no logic with the store."""

from dataclasses import dataclass, replace


class Refusal(Exception):
    def __init__(self, code):
        self.code = code


def refuse_if(condition, code):
    if condition:
        raise Refusal(code)


@dataclass(frozen=True)
class Saved:
    identity: str
    generation: int
    version: int
    token: int
    data: bytes


@dataclass
class Lease:
    holder: str
    token: int
    expired: bool = False
    released: bool = False


class Model:
    def __init__(self):
        self.floor = 0
        self.fences, self.leases, self.records, self.snapshots = {}, {}, {}, {}

    def fence(self, identity):
        return max(self.floor, self.fences.get(identity, 0))

    def standing(self, identity, token=None):
        lease = self.leases.get(identity)
        stands = lease and not lease.released and lease.token == self.fence(identity)
        return lease if stands and token in (None, lease.token) else None

    def live(self, identity):
        lease = self.standing(identity)
        return lease if lease and not lease.expired else None

    def standing_leases(self):
        return {
            identity: (lease.holder, lease.token, not lease.expired)
            for identity, lease in self.leases.items()
            if self.standing(identity)
        }

    def owner(self, session):
        owners = {each.identity for each in self.records.values() if each.session_id == session}
        owners |= {self.snapshots[session].identity} if session in self.snapshots else set()
        assert len(owners) <= 1
        return next(iter(owners), None)

    def check(self, identity, token):
        refuse_if(token < self.fence(identity), "stale_fencing_token")
        refuse_if(self.live(identity) and self.live(identity).token != token, "lease_held")

    def acquire(self, identity, holder):
        if self.live(identity) and self.live(identity).holder != holder:
            return None
        self.fences[identity] = self.fence(identity) + 1
        self.leases[identity] = Lease(holder, self.fences[identity])
        return self.fences[identity]

    def expire(self, identity):
        if lease := self.standing(identity):
            lease.expired = True
        return bool(lease)

    def renew(self, identity, token):
        if lease := self.standing(identity, token):
            lease.expired = False
        return bool(lease)

    def release(self, identity, token):
        if lease := self.standing(identity, token):
            lease.released = True

    def revoke(self, identity, token):
        if lease := self.standing(identity, token):
            self.fences[identity] = token + 1
        return bool(lease)

    def upsert(self, given, token):
        identity, old = given.identity, self.records.get(given.identity)
        self.check(identity, token)
        saved = [
            (s.generation, s.version) for s in self.snapshots.values() if s.identity == identity
        ]
        recorded = [(old.generation, old.checkpoint_version)] if old else []
        refuse_if(any(given.generation < g for g, _ in recorded or saved), "stale_generation")
        refuse_if(self.owner(given.session_id) not in (None, identity), "session_conflict")
        reached = [v for g, v in recorded + saved if g == given.generation]
        version = max([given.checkpoint_version, *reached])
        self.records[identity] = replace(given, checkpoint_version=version)
        self.fences[identity] = token
        return self.records[identity]

    def save(self, session, new):
        self.check(new.identity, new.token)
        if record := self.records.get(new.identity):
            bound = (record.session_id, record.generation)
            refuse_if(bound != (session, new.generation), "binding_mismatch")
            refuse_if(new.version <= record.checkpoint_version, "stale_checkpoint_version")
            self.records[new.identity] = replace(record, checkpoint_version=new.version)
        else:
            refuse_if(self.owner(session) not in (None, new.identity), "session_conflict")
            if old := self.snapshots.get(session):
                refuse_if(old.generation > new.generation, "stale_generation")
                behind = old.generation == new.generation and old.version >= new.version
                refuse_if(behind, "stale_checkpoint_version")
        self.snapshots[session] = new
        self.fences[new.identity] = new.token
        return len(new.data)

    def delete_snapshot(self, session, data, token):
        if not (old := self.snapshots.get(session)):
            return False
        if token is not None or old.identity in self.leases:
            self.check(old.identity, token or 0)
        if old.data != data:
            return False
        del self.snapshots[session]
        if token is not None:
            self.fences[old.identity] = token
        return True

    def delete_record(self, identity, token):
        self.check(identity, token)
        self.records.pop(identity, None)
        self.snapshots = {key: s for key, s in self.snapshots.items() if s.identity != identity}
        self.fences[identity] = token

    def erase(self, identity):
        saved = (each.identity for each in self.snapshots.values())
        had_state = bool(self.standing(identity)) or identity in {*self.records, *saved}
        self.fences[identity] = self.fence(identity) + 1
        self.delete_record(identity, self.fences[identity])
        return had_state

    def raise_floor(self, n):
        self.floor = max(self.floor, n + 1)
