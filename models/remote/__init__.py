"""Models behind a server: llama-server, Ollama, or any other with OpenAI's API."""
