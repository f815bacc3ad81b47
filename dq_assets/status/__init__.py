"""What people ask of a project as a whole and over time: summaries, volumes, histories and KPIs."""
