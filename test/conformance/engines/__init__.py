"""The query engines, each driven by its snippets in docs/engines.md."""
