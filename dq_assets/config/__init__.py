"""The YAML files of a project, as frozen models that know their file and line."""
