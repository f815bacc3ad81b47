"""Gives a source's values their types, without changing or dropping one."""
