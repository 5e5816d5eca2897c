"""All that the adapter needs from ADK and finds in no public interface."""

import json
from traceback import walk_tb

from google.adk.flows.llm_flows import functions
from pydantic import ValidationError

from continuity.versions import warn_if_untested

warn_if_untested("google-adk")

# ADK gives the model instructions, and other agents' words, as messages of the user. Only their
# text tells them apart.
INSTRUCTION_TAGS = "<<<BEGIN_SYSTEM_INSTRUCTION>>>", "<PAST_CONVERSATIONS>"
RELAYED_START = "For context:"

# The function calls with which ADK asks a person for a confirmation or a credential.
QUESTION_NAMES = (
    functions.REQUEST_CONFIRMATION_FUNCTION_CALL_NAME,
    functions.REQUEST_EUC_FUNCTION_CALL_NAME,
)

new_function_call_id = functions.generate_client_function_call_id


def unwrapped(error: BaseException) -> BaseException:
    """The error that one of our plugins raised, without the RuntimeError that ADK wraps it in."""
    is_ours = str(error).startswith("Error in plugin 'continuity_")
    return error.__cause__ if is_ours and error.__cause__ else error


def is_from_a_schema(error: BaseException) -> bool:
    """Whether ADK rejected a model's output. The same error from a user's code may be transient."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    callers = [each for each in modules if each.partition(".")[0] not in ("json", "pydantic")]
    is_invalid = isinstance(error, ValidationError | json.JSONDecodeError)
    return is_invalid and callers[-1].startswith("google.adk.")
