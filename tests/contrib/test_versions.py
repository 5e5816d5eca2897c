"""The adapters' extras allow only the versions of a framework that these tests run on."""

import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import version
from pathlib import Path

import pytest
from langgraph._internal import _constants
from packaging.requirements import Requirement
from packaging.version import Version

from continuity import versions
from continuity.contrib.langgraph import internals

ROOT = Path(__file__).parents[2]
EXTRAS = "adk", "langgraph", "mobkit", "openai-agents", "pydantic-ai"


def allowed_by_extras():
    (setup := ConfigParser()).read(ROOT / "setup.cfg")
    lines = (line for extra in EXTRAS for line in setup["options.extras_require"][extra].split())
    return {each.name: each.specifier for each in map(Requirement, lines)}


ALLOWED = allowed_by_extras()


@pytest.mark.parametrize("package", ALLOWED)
def test_an_extra_allows_the_installed_version(package):
    assert version(package) in ALLOWED[package]


@pytest.mark.parametrize("package", ALLOWED)
def test_an_extra_allows_no_minor_version_above_the_installed_one(package):
    installed = Version(version(package))
    assert f"{installed.major}.{installed.minor + 1}" not in ALLOWED[package]


@pytest.mark.parametrize("package", sorted(versions.TESTED.keys() & ALLOWED))
def test_the_warning_spares_exactly_the_versions_that_the_extra_allows(package):
    minors = [(major, minor) for major in range(10) for minor in range(200)]
    allowed = [each for each in minors if "{}.{}.999".format(*each) in ALLOWED[package]]
    oldest, newest = versions.TESTED[package]
    assert allowed == [each for each in minors if oldest <= each <= newest]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("package", "module"),
    [
        ("google-adk", "adk"),
        ("langgraph", "langgraph.saver"),
        ("langgraph-checkpoint", "langgraph.saver"),
        ("openai-agents", "openai_agents"),
        ("pydantic-ai-slim", "pydantic_ai"),
    ],
)
def test_importing_an_adapter_warns_of_an_untested_version(package, module):
    code = (
        "from continuity import versions;"
        f"versions.TESTED[{package!r}] = ((0, 1), (0, 1));"
        f"import continuity.contrib.{module}"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert f"not tested with {package} {version(package)}" in done.stderr
    assert f"Install {package}==0.1.*" in done.stderr


def test_langgraphs_private_names_are_still_those_that_we_use():
    assert internals.RUNTIME == _constants.CONFIG_KEY_RUNTIME
    assert internals.TASK_ID == _constants.CONFIG_KEY_TASK_ID
    assert internals.RESUMING == _constants.CONFIG_KEY_RESUMING
    assert internals.HANDLED_ERROR == _constants.ERROR_SOURCE_NODE
