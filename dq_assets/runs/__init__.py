"""The one path that every table takes: gate, stage, audit, publish, record."""
