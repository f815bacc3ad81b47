"""What is done with a project, in plain Python. It knows nothing of Dagster."""
