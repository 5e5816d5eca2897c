"""The newest tested versions of the libraries whose private names we use."""

# By distribution name, as (major, minor). Raise a version only once the suite has passed on it.
# A system check warns of a newer version. It checks a database driver only if the store uses that
# driver, and any other library if it is installed.
NEWEST_TESTED = {
    "Django": (6, 1),
    "psycopg": (3, 3),
    "psycopg-pool": (3, 3),
    "PyMySQL": (1, 2),
}
