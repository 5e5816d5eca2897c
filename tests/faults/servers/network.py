"""Machines inside the sandbox: network namespaces on a bridge, which nftables can cut apart.

They have addresses of the loopback range, and no route out of the sandbox.
"""

import itertools
from contextlib import contextmanager

from devtools.processes import run
from tests.support.hosts import HERE, Host

BRIDGE = "127.1.0.254"
"""The address of the workers, the app servers and the campaign itself."""
_numbers = itertools.count(1)


def make_bridge():
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    run("ip", "link", "add", "bridge", "type", "bridge")
    _configure(HERE, "bridge", BRIDGE)


def new_host():
    name = f"host{(number := next(_numbers))}"
    host = Host(f"127.1.0.{number}", ("nsenter", f"--net=/run/netns/{name}"))
    run("ip", "netns", "add", name)
    run("ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", name)
    run("ip", "link", "set", name, "master", "bridge", "up")
    _configure(host, "eth0", host.address)
    return host


@contextmanager
def cut_off(host, *, from_workers=True):
    """Packets vanish in both directions, so no connection is told that it has broken."""
    spared = "" if from_workers else f"ip saddr != {BRIDGE} ip daddr != {BRIDGE}"
    rules = f"""table inet cut {{
        chain arriving {{ type filter hook input priority 0; iifname eth0 {spared} drop; }}
        chain leaving {{ type filter hook postrouting priority 0; oifname eth0 {spared} drop; }}
    }}"""
    run(*host.enter, "nft", "-f", "-", input=rules)
    yield
    run(*host.enter, "nft", "flush", "ruleset")


def _configure(host, link, address):
    commands = [
        "link set lo up",
        "address del 127.0.0.1/8 dev lo",
        "address add 127.0.0.1/16 dev lo",
        f"address add {address}/24 dev {link}",
        f"link set {link} up",
    ]
    run(*host.enter, "tee", "/proc/sys/net/ipv4/conf/all/route_localnet", input="1")
    run(*host.enter, "ip", "-batch", "-", input="\n".join(commands))
