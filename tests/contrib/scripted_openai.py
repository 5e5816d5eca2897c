"""Models for the Agents SDK that never give the same reply twice, and turns to run them in."""

from itertools import count

import agents
from agents import Agent, ModelProvider, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from continuity import testing
from continuity.inbox import Inbox, current_turn
from tests.contrib.sessions import IDENTITY
from tests.support.inbox import send

agents.set_tracing_disabled(True)
ids = count()


def says(text):
    return [assistant_message(text, item_id=f"msg_{next(ids)}")]


def calls(name, *arguments):
    return [function_call(name, each, call_id=f"call_{next(ids)}") for each in arguments]


def refunds(*orders):
    return calls("refund", *({"order": each} for each in orders))


def outputs_in(items):
    return [each["output"] for each in items if each.get("type") == "function_call_output"]


def reports(call):
    """A reply that repeats the tools' outputs."""
    return says(" ".join(outputs_in(call.input)))


def scripted(*replies):
    return ScriptedModel([ModelStep.respond(each) if callable(each) else each for each in replies])


def agent_that(*replies, name="assistant", **options):
    return Agent(name, model=scripted(*replies), **options)


class Named(ModelProvider):
    def __init__(self, **models):
        self.models = models

    def get_model(self, model_name):
        return self.models[model_name]


class Payments:
    """Pays once for each key. While `errors` last, each call pays and then raises the next."""

    def __init__(self, *errors):
        self.paid, self.errors = {}, list(errors)

    def __call__(self, key, order):
        self.paid.setdefault(key, order)
        if self.errors:
            raise self.errors.pop(0)
        return f"paid {order} #{list(self.paid).index(key)}"

    @property
    def orders(self):
        return sorted(self.paid.values())

    def tool(self, is_async=True, **options):
        def refund(order: int):
            return current_turn().step("refund", self, order)

        async def arefund(order: int):
            return await current_turn().astep("refund", self, order)

        return function_tool(arefund if is_async else refund, name_override="refund", **options)


def attempted(backend, handler, *, failing=0, attempts=4, message_id="m", more=()):
    """The ended message and its errors. The first `failing` attempts fail after the handler."""

    async def handle(turn):
        try:
            result = await handler(turn)
        except Exception as error:
            errors.append(error)
            raise
        if turn.message.attempts <= failing:
            raise ConnectionError
        return None if result is None else str(getattr(result, "final_output", result)).encode()

    inbox, errors = Inbox(backend), []
    inbox.handler("openai:", attempts=attempts)(handle)
    send(inbox, message_id, *more, identity=IDENTITY)
    while inbox.drain():
        testing.make_due(IDENTITY)
    return inbox.get(IDENTITY, message_id), errors
