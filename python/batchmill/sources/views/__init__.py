"""Views: ways to make a source of other sources."""
