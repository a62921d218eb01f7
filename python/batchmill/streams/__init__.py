"""Streams: what can be iterated again and again, and the stages they are made of."""
