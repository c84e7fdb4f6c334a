"""A mock of Chat Completions, Responses and Anthropic's Messages that enforces their documented rules.

    with Provider([call("read_file", path="a.txt"), "It is empty."]) as provider:
        client = anthropic.Anthropic(base_url=provider.url, api_key="none")
        ...
        assert not provider.edits and not provider.refusals

A request's `model` chooses the rules (models.py), and a script plays the model (script.py). To use it from
another language, see __main__.py.
"""

from .script import call
from .server import Provider

__all__ = ["Provider", "call"]
