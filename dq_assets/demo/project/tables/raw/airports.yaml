description: Airports, with their places.
owner: fleet@example.com
load: {path: landing/airports.csv, null_values: [NA]}
checks:
  - {type: unique, columns: [faa]}
  - {name: on_earth, type: rule, condition: abs(lat) <= 90 and abs(lon) <= 180}
