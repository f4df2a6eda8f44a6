"""A model behind an HTTP API, with a durable store of feedback and a page to explore it."""
