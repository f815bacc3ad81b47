"""The one path that every table takes: gate, stage, audit, publish, record. It knows nothing of Dagster."""
