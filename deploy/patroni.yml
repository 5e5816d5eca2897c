# The same on all three nodes. Each node's name, addresses and passwords come from its environment.
# Needs Patroni 3.2 or later: Debian 12's can lose acknowledged writes. See docs/scaling.md.
scope: continuity

bootstrap:
  # Read once, when the cluster is made. Later, change these with `patronictl edit-config`.
  dcs:
    # A failover begins up to `ttl` seconds after the leader was last heard of. LEASE_TTL in
    # patroni_settings.py allows for that, so raise the two together.
    ttl: 20
    loop_wait: 2
    retry_timeout: 5
    # Only a standby that has every acknowledged write is promoted.
    synchronous_mode: true
    # While there is no such standby, writes wait. Otherwise the leader would commit alone.
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      parameters:
        fsync: "on"
        synchronous_commit: "on"
        # Writes wait until the remaining standby has found the new leader.
        wal_retrieve_retry_interval: 1s
  initdb:
    - encoding: UTF8
    - data-checksums

postgresql:
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
  pg_hba:
    - host all all samenet scram-sha-256
    - host replication replicator samenet scram-sha-256
