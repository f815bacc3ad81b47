description: The carriers' names.
owner: fleet@example.com
load: {path: landing/airlines.csv}
checks:
  - {type: unique, columns: [carrier]}
  - {type: complete, columns: [name]}
