"""`python -m boostd` is the `boostd` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="boostd")
