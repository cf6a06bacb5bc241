"""An OpenAI-compatible endpoint. Whatever comes from it is checked, and cleared of the key."""

import json
from collections.abc import Sequence
from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError

from coach_plugins.agents.paging import clipped
from coach_plugins.agents.settings import LlmSettings
from coverage_coach import CoachError

#: Anything shorter is a placeholder for a server that wants none, and occurs in ordinary text.
_SHORTEST_SECRET = 8


class Function(BaseModel):
    name: str
    #: JSON text by the standard; some servers send the object.
    arguments: str | dict[str, Any] = ""


class ToolCall(BaseModel):
    id: str = ""
    function: Function


class Said(BaseModel):
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class _Choice(BaseModel):
    message: Said


class _Usage(BaseModel):
    total_tokens: int = 0


class _Completion(BaseModel):
    """The client library builds its own records without checking them."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint:
    def __init__(self, settings: LlmSettings, key: str) -> None:
        self._settings, self._key = settings, key
        # It retries time-outs, rate limits and server errors, and honours Retry-After.
        self._client = openai.OpenAI(
            base_url=settings.url,
            api_key=key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
        )

    def ask(self, messages: Sequence[Any], tools: Sequence[Any], most: int) -> tuple[Said, int]:
        """The model's answer, of at most `most` tokens, and the tokens billed (0 if not told)."""
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._settings.model,
                messages=messages,
                tools=tools,
                max_completion_tokens=most,
            )
            # Written anew, so that no other spelling of the key gets past.
            text = self._without_key(json.dumps(json.loads(response.text)))
            completion = _Completion.model_validate(json.loads(text))
        except openai.APITimeoutError:
            raise CoachError(f"the endpoint timed out after {self._settings.timeout} s") from None
        except openai.APIStatusError as error:
            said = clipped(self._without_key(json.dumps(error.body)))
            raise CoachError(f"the endpoint answered {error.status_code}: {said}") from None
        except openai.APIError as error:
            cause = clipped(self._without_key(str(error.__cause__ or error)))
            raise CoachError(f"the endpoint cannot be reached: {cause}") from None
        except ValidationError:
            raise CoachError("the endpoint's answer is not a chat completion") from None
        except ValueError, RecursionError:
            raise CoachError("the endpoint's answer is not JSON") from None
        billed = completion.usage.total_tokens if completion.usage else 0
        return completion.choices[0].message, max(0, billed)

    def _without_key(self, text: str) -> str:
        if len(self._key) < _SHORTEST_SECRET:
            return text
        return text.replace(json.dumps(self._key)[1:-1], "[key]").replace(self._key, "[key]")
