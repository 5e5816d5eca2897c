"""Which of the servers in a PostgreSQL HOST list is the primary, as far as this process has seen.

libpq tries the hosts in order, and takes the first that says it is a primary. It would wait for a
frozen server each time, and keep returning to a primary that does not know it has been replaced.
"""

from functools import cache
from typing import Any, NamedTuple


class Address(NamedTuple):
    host: str
    port: str


class Hosts:
    """The order to try servers in. It needs no lock: a lost update costs one timeout at most."""

    def __init__(self, addresses: list[Address]) -> None:
        self._order = addresses
        self._primary: Address | None = None
        self._former_primaries: set[Address] = set()

    @property
    def params(self) -> dict[str, str]:
        """For the driver, with the likeliest server first."""
        hosts, ports = map(",".join, zip(*self._order, strict=True))
        return {"host": hosts, "port": ports} if ports.strip(",") else {"host": hosts}

    def address_of(self, driver: Any) -> Address | None:
        if driver is None or driver.closed:
            return None
        host, ports = driver.info.host, ("", str(driver.info.port))
        return next(
            (each for each in self._order if each.host == host and each.port in ports), None
        )

    def is_replaced(self, address: Address | None) -> bool:
        return address != self._primary and address in self._former_primaries

    def note_primary(self, address: Address) -> None:
        if self._primary and self._primary != address:
            self._former_primaries.add(self._primary)
            self.note_silence(self._primary)
        self._primary = address
        self._order = sorted(self._order, key=lambda each: each != address)

    def note_silence(self, address: Address | None) -> None:
        """Moves that server last. The address is None if Django's pool hung in its health check."""
        silent = address or self._primary or self._order[0]
        self._order = sorted(self._order, key=lambda each: each == silent)


def lists_several_hosts(connection: Any) -> bool:
    return "," in _setting(connection, "host") + _setting(connection, "hostaddr")


def hosts_of(connection: Any) -> Hosts | None:
    """None unless the settings list several PostgreSQL hosts, and have no `hostaddr`."""
    if connection.vendor != "postgresql" or _setting(connection, "hostaddr"):
        return None
    return _hosts(connection.alias, _setting(connection, "host"), _setting(connection, "port"))


def _setting(connection: Any, name: str) -> str:
    given = connection.settings_dict
    return str(given.get(name.upper()) or given["OPTIONS"].get(name, ""))


@cache
def _hosts(alias: str, host_list: str, port_list: str) -> Hosts | None:
    hosts, ports = host_list.split(","), port_list.split(",")
    if len(ports) == 1:
        ports *= len(hosts)
    return Hosts(list(map(Address, hosts, ports))) if len(hosts) == len(ports) > 1 else None
