"""`python -m batchmill`."""

from batchmill.cli.main import run

if __name__ == "__main__":
    run()
