timezone: America/New_York
