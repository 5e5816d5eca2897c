"""Installs the app as a user would, outside the checkout, and follows docs/quickstart.md."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.contrib.pages import how_to
from tests.support.servers import ROOT, free_port, listening

pytestmark = pytest.mark.packaging

QUICKSTART = (ROOT / "docs/quickstart.md").read_text()
# Nothing of the checkout or of its settings may leak into the new project.
CLEAN = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("DJANGO_", "PYTHON", "DATABASE_"))
}


def run(*command, cwd, **variables):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=CLEAN | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def block_with(text):
    (block,) = [each for each in re.findall(r"```\w+\n(.*?)```", QUICKSTART, re.S) if text in each]
    return block


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that building litters only the copy."""
    copy = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", clone, cwd=directory)
    (built,) = directory.glob("django_continuity-*.whl")
    return built


def test_the_wheel_has_the_app_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    files = (path for path in (ROOT / "continuity").rglob("*.*") if path.suffix != ".pyc")
    sources = {str(path.relative_to(ROOT)) for path in files}
    assert {name for name in names if ".dist-info/" not in name} == sources
    assert any(name.endswith("/LICENSE") for name in names)


def test_the_pydantic_ai_extra_is_enough_for_its_adapter(wheel, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", f"{wheel}[pydantic-ai]", cwd=tmp_path)
    code = how_to("pydantic-ai.md") + "print(agent.run_sync('Hi').output)"
    variables = {"CONTINUITY_URL": f"http://127.0.0.1:{free_port()}/", "CONTINUITY_TOKEN": "unused"}
    assert "success" in run(python, "-c", code, cwd=tmp_path, MODEL="test", **variables)


@pytest.mark.parametrize(
    ("source", "user_model"),
    [("wheel", "auth.User"), ("git", "auth.User"), ("wheel", "accounts.Account")],
)
def test_the_quickstart_works(source, user_model, clone, wheel, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv/bin/python"
    requirement = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    run(python, "-m", "pip", "install", requirement, cwd=tmp_path)
    site = tmp_path / "site"
    site.mkdir()

    def shell(script, **variables):
        variables |= {"PATH": f"{python.parent}:{CLEAN['PATH']}", "PYTHONWARNINGS": "error"}
        return run("bash", "-euc", script, cwd=site, **variables)

    def append(name, text):
        with (site / name).open("a") as file:
            file.write(text)

    shell(block_with("startproject"))
    if user_model == "accounts.Account":
        shutil.copytree(ROOT / "tests/hosts/accounts", site / "accounts")
        append("mysite/settings.py", 'INSTALLED_APPS += ["accounts"]\n')
    append("mysite/settings.py", f"AUTH_USER_MODEL = {user_model!r}\n")
    append("mysite/settings.py", block_with('"continuity"]'))
    append("mysite/chat.py", block_with("Reply(turn)"))
    append("mysite/urls.py", block_with("chat_urls(") + block_with("continuity.urls"))
    shell("python manage.py migrate")
    append("count.py", block_with("store.hold("))
    counted = [shell(block_with("< count.py")) for _ in range(2)]
    assert [each.splitlines()[-1] for each in counted] == ["turn 1, token 1", "turn 2, token 2"]

    append("mysite/settings.py", block_with("TokenWithGrants"))
    token = re.search(r"Generated token (\w+)", shell(block_with("drf_create_token")))[1]
    port = free_port()
    serve = [python, site / "manage.py", "runserver", "--noreload", f"127.0.0.1:{port}"]
    with listening(serve, port, DJANGO_SETTINGS_MODULE="mysite.settings"):
        calls = block_with("leases/acquire/").replace(":8000", f":{port}")
        acquired, saved, loaded = shell(calls, TOKEN=token, no_proxy="*").splitlines()
    assert json.loads(acquired)["results"]["triage:web"]["fencing_token"] == 1
    assert json.loads(saved)["checkpoint_version"] == 1
    assert loaded == "remember this"
