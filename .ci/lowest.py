"""Prints the requirements of setup.cfg that a PostgreSQL host needs, each at its lower bound."""

from configparser import ConfigParser

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

EXTRAS = ("postgresql", "encryption", "openapi", "pydantic-ai")

setup = ConfigParser()
setup.read("setup.cfg")
lists = [setup["options"]["install_requires"], *map(setup["options.extras_require"].get, EXTRAS)]
for line in filter(None, "\n".join(lists).splitlines()):
    requirement = Requirement(line)
    (lowest,) = [each.version for each in requirement.specifier if each.operator == ">="]
    requirement.specifier = SpecifierSet(f"=={lowest}")
    print(requirement)
