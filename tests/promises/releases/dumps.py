"""A whole database as SQL. Dumping needs the database's own program, but loading does not."""

import os
import re
import subprocess

from django.db import connection

# Comments and psql's own commands name the machine's versions, and are not for the server.
# Only newer servers know transaction_timeout.
NOT_FOR_THE_SERVER = re.compile(r"^(--.*|\\.*|/\*M?!999999.*|SET transaction_timeout.*|)\n", re.M)


def dump():
    connection.ensure_connection()
    if connection.vendor == "sqlite":
        return "".join(f"{statement}\n" for statement in connection.connection.iterdump())
    # The dump programs take the same login as the clients.
    (_, *login), variables = connection.client.settings_to_cmd_args_env(
        connection.settings_dict, []
    )
    command = {
        "postgresql": ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000"],
        "mysql": ["mariadb-dump", "--hex-blob", "--skip-add-drop-table", "--skip-add-locks"],
    }[connection.vendor]
    sql = subprocess.check_output(
        [*command, *login], env={**os.environ, **(variables or {})}, encoding="utf-8"
    )
    return NOT_FOR_THE_SERVER.sub("", sql)


def load(sql, connection=connection):
    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        for statement in sql.removesuffix(";\n").split(";\n"):
            cursor.execute(statement)
    # A dump changes the session's settings.
    connection.close()
