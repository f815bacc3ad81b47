"""The portal: pages and an HTTP API over the same functions as the CLI."""
