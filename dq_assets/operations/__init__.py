"""What a person or a job asks of a project besides a run: waive, roll back, clean, query and so on."""
