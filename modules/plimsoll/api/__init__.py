"""The HTTP API: OpenAI's, Anthropic's and text-generation-webui's routes."""
