"""The functions that the suite runs. Each has a process to itself and returns its figures."""
