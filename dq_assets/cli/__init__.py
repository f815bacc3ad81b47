"""The `dq` command. Each command imports what it needs when it runs, so that `dq --help` is quick."""
