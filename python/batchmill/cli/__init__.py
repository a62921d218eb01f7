"""The `batchmill` command."""
