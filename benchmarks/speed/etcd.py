"""etcd without authentication. A put is guarded by the lock's revision and the state's version."""

from base64 import b64decode, b64encode
from typing import Any

import grpc
import urllib3
from aetcd import rpc

from benchmarks.harness.timing import expect
from benchmarks.speed.contender import HOLDER, TTL, Addresses, Leasing


class Gateway(Leasing):
    name = "etcd, JSON gateway"

    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        self._pool = urllib3.connection_from_url(f"http://{addresses.etcd}")
        self._lock, self._state = as_text(f"lock/{identity}".encode()), as_text(identity.encode())
        self.acquire()

    def save(self, data: bytes) -> None:
        guards = [
            {"key": self._lock, "target": "CREATE", "create_revision": self._token},
            {"key": self._state, "target": "VERSION", "version": self.version},
        ]
        self._put_if(guards, key=self._state, value=as_text(data))
        self.version += 1

    def load(self) -> bytes:
        return b64decode(self._post("kv/range", key=self._state)["kvs"][0]["value"])

    def acquire(self) -> None:
        self._lease = self._post("lease/grant", TTL=TTL)["ID"]
        free = [{"key": self._lock, "target": "CREATE", "create_revision": 0}]
        self._token = self._put_if(
            free, key=self._lock, value=as_text(HOLDER.encode()), lease=self._lease
        )

    def release(self) -> None:
        self._post("lease/revoke", ID=self._lease)

    def _put_if(self, guards: list[dict[str, Any]], **put: object) -> int:
        reply = self._post("kv/txn", compare=guards, success=[{"request_put": put}])
        expect(reply.get("succeeded"), "A guard failed.")
        return int(reply["header"]["revision"])

    def _post(self, route: str, **body: object) -> Any:
        reply = self._pool.request("POST", f"/v3/{route}", json=body)
        expect(reply.status == 200, f"{route} gave HTTP {reply.status}.")
        return reply.json()


class OverGRPC(Leasing):
    name = "etcd, gRPC"

    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        channel = grpc.insecure_channel(addresses.etcd, [("grpc.enable_http_proxy", 0)])
        self._keys, self._leases = rpc.KVStub(channel), rpc.LeaseStub(channel)
        self._lock, self._state = f"lock/{identity}".encode(), identity.encode()
        self.acquire()

    def save(self, data: bytes) -> None:
        guards = [
            rpc.Compare(key=self._lock, target="CREATE", create_revision=self._token),
            rpc.Compare(key=self._state, target="VERSION", version=self.version),
        ]
        self._put_if(guards, key=self._state, value=data)
        self.version += 1

    def load(self) -> bytes:
        return bytes(self._keys.Range(rpc.RangeRequest(key=self._state)).kvs[0].value)

    def acquire(self) -> None:
        self._lease = self._leases.LeaseGrant(rpc.LeaseGrantRequest(TTL=TTL)).ID
        free = [rpc.Compare(key=self._lock, target="CREATE", create_revision=0)]
        self._token = self._put_if(free, key=self._lock, value=HOLDER.encode(), lease=self._lease)

    def release(self) -> None:
        self._leases.LeaseRevoke(rpc.LeaseRevokeRequest(ID=self._lease))

    def _put_if(self, guards: list[Any], **put: object) -> int:
        success = [rpc.RequestOp(request_put=rpc.PutRequest(**put))]
        reply = self._keys.Txn(rpc.TxnRequest(compare=guards, success=success))
        expect(reply.succeeded, "A guard failed.")
        return int(reply.header.revision)


def as_text(data: bytes) -> str:
    return b64encode(data).decode()
