import pytest

from tests.support.caller import KEY, Caller


@pytest.fixture(params=["openai/scripted", "openrouter/maker/scripted"])
def caller(request, server, tmp_path, monkeypatch):
    """LiteLLM takes a different HTTP client and error path for each of the two."""
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return Caller(request.param, server, tmp_path)
