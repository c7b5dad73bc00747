"""Models on another computer's OpenAI-compatible server, as back ends."""
