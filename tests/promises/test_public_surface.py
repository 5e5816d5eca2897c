"""docs/reference.md is a promise: a release may add a line to it, but never change or drop one."""

import dataclasses
import inspect
import re
from configparser import ConfigParser
from importlib import import_module
from pathlib import Path

import pytest
from agents import Session
from django.apps import apps
from django.contrib.admindocs.views import simplify_regex
from django.core.management import BaseCommand, get_commands, load_command_class
from google.adk.sessions import BaseSessionService
from langgraph.checkpoint.base import BaseCheckpointSaver
from meerkat_mobkit.identity_first_providers import ContinuityStoreProvider, LeaseProviderProtocol

from continuity import conf, errors, models, testing, types, urls
from continuity.client import ContinuityClient
from continuity.contrib import adk, chat, langgraph, openai_agents, pydantic_ai
from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.holds import HeldThread
from continuity.contrib.mobkit import MobKitProvider
from continuity.contrib.openai_agents import ContinuitySession, TurnSession
from continuity.holding.agent import Agent
from continuity.inbox import Fail, Inbox, RetryLater, Turn
from continuity.store import ContinuityStore

pytestmark = pytest.mark.by_database

ROOT = Path(__file__).parents[2]
SOURCES = list(ROOT.glob("continuity/**/*.py"))
LISTED_APART = {types.__name__, errors.__name__, models.__name__}
METHODS = ("get", "post", "put", "patch", "delete")
STORE = ContinuityStore()
CLIENT = ContinuityClient("http://127.0.0.1/")
INBOX = Inbox(STORE)


def promised():
    """By heading, the items in its block. Line breaks or several spaces separate them."""
    page = (ROOT / "docs/reference.md").read_text()
    sections = re.findall(r"^##+ ([^\n]+)\n.*?```text\n(.*?)\n```", page, re.M | re.S)
    return {heading: set(re.split(r"\n| {2,}", block)) for heading, block in sections}


def described(name, value):
    if not callable(value):
        return name
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def members(thing, but=()):
    names = {name for name in dir(thing) if not name.startswith("_")} - set(but)
    return {described(name, getattr(thing, name)) for name in names}


def constructor(thing):
    return described(type(thing).__name__, type(thing))


def exported(module):
    return [getattr(module, name) for name in module.__all__]


def functions(module):
    return {described(each.__name__, each) for each in exported(module)}


def fields(kind):
    return [field.name for field in dataclasses.fields(kind)]


def listing(name, items):
    return f"{name}: {', '.join(items)}" if items else name


def our_apps():
    return [app for app in apps.get_app_configs() if app.name.startswith("continuity")]


def modules():
    for source in SOURCES:
        name = ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        if "\n__all__ =" in source.read_text() and name not in LISTED_APART:
            module = import_module(name)
            # Naming only submodules marks imports that are made for their effects.
            if not all(map(inspect.ismodule, exported(module))):
                yield listing(name, module.__all__)


def shared_calls():
    assert members(STORE.aio) == members(CLIENT.aio) == members(STORE, ["aio"]) & members(CLIENT)
    return members(STORE.aio)


def only_of(backend):
    return {constructor(backend), *members(backend, but=["aio", *dir(backend.aio)])}


def values():
    return (listing(kind.__name__, fields(kind)) for kind in exported(types))


def error_classes():
    root = errors.ContinuityError
    for kind in exported(errors):
        inherited = () if kind is root else fields(root)
        yield listing(kind.__name__, [name for name in fields(kind) if name not in inherited])


def readable_models():
    readable = {
        models.ContinuityRecord: fields(types.Record),
        models.SessionSnapshot: fields(types.SnapshotInfo),
        models.Lease: fields(types.LeaseInfo),
        models.AccessGrant: ["user", "prefix", "level", "store"],
    }
    for model in exported(models):
        yield listing(model.__name__, readable[model])
        # This raises for a field that is not there.
        model.objects.values(*readable[model])


def adapters():
    asked_for = {
        ContinuitySessionService(STORE): dir(BaseSessionService),
        ContinuitySaver(): dir(BaseCheckpointSaver),
        MobKitProvider(STORE): dir(ContinuityStoreProvider) + dir(LeaseProviderProtocol),
        ContinuitySession("id", STORE): dir(Session) + list(Session.__annotations__),
    }
    for adapter, names in asked_for.items():
        yield constructor(adapter)
        yield from (f"{type(adapter).__name__}.{each}" for each in members(adapter, but=names))
    yield listing("saver.hold() yields", fields(HeldThread))
    held_only = inspect.get_annotations(ContinuitySessionService)
    yield listing("service.hold() yields a service with", held_only)
    runs = adk.run_turn, langgraph.run_turn, langgraph.arun_turn, openai_agents.run_turn
    for each in (*runs, langgraph.late_answers, TurnSession):
        yield described(each.__name__, each)


def chats():
    adapters = adk, langgraph, openai_agents, pydantic_ai
    calls = [call for each in adapters for call in (each.chat_turn, each.chat_history)]
    yield from (described(each.__name__, each) for each in (*calls, langgraph.ask_approval))
    yield from functions(chat) | members(chat.Reply)


def routes():
    for version in urls.urlpatterns:
        # The private routes are an include(), which has no name.
        for route in (each for each in version.url_patterns if getattr(each, "name", None)):
            methods = [each for each in METHODS if hasattr(route.callback.view_class, each)]
            path = simplify_regex(str(route.pattern)).lstrip("/")
            yield f"{' '.join(methods).upper()} {version.pattern}{path}"


def commands():
    def arguments(command):
        actions = command.create_parser("manage.py", "")._actions
        return [name for action in actions for name in action.option_strings or [action.metavar]]

    common = arguments(BaseCommand())
    for name, app in get_commands().items():
        if app.startswith("continuity"):
            own = [each for each in arguments(load_command_class(app, name)) if each not in common]
            yield " ".join([name, *own])


def checks():
    for source in SOURCES:
        yield from re.findall(r"continuity\.[EW]\d{3}", source.read_text())


def permissions():
    for options in (model._meta for app in our_apps() for model in app.get_models()):
        yield from (f"{action}_{options.model_name}" for action in options.default_permissions)
        yield from dict(options.permissions)


def installing():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    yield listing("extras", setup.options("options.extras_require"))
    yield from (f"app {app.name}, labelled {app.label}" for app in our_apps())


OFFERED = {
    "Modules": modules,
    "Store and client": shared_calls,
    "Only the store": lambda: only_of(STORE),
    "Only the client": lambda: only_of(CLIENT),
    "A held agent": lambda: members(Agent),
    "The inbox": lambda: {constructor(INBOX), *members(INBOX), *functions(testing)},
    "Ending a turn": lambda: {Fail.__name__, constructor(RetryLater())},
    "A turn": lambda: members(Turn),
    "Values": values,
    "Errors": error_classes,
    "Models": readable_models,
    "Adapters": adapters,
    "Chat": chats,
    "Routes": routes,
    "Commands": commands,
    "Settings": lambda: conf.PARSERS,
    "Checks": checks,
    "Permissions": permissions,
    "Kinds of event": lambda: models.AuditEvent.Kind.values,
    "Installing": installing,
}


@pytest.mark.parametrize("heading", list(OFFERED | promised()))
def test_the_code_offers_exactly_what_the_reference_lists(heading):
    assert set(OFFERED[heading]()) == promised()[heading]
