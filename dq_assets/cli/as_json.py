"""To be deleted: import `print_json` from `output`."""

from dq_assets.cli.output import print_json

__all__ = ["print_json"]
