description: The register of planes.
owner: fleet@example.com
load: {path: landing/planes.csv, null_values: [NA]}
checks:
  - {type: unique, columns: [tailnum]}
  - {type: min, column: seats, min: 1}
