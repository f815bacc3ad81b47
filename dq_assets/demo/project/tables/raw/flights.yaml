description: Every flight that left New York, in one file a day.
owner: operations@example.com
load: {path: "landing/flights/{date}.csv", null_values: [NA]}
# The files have no such column, so it is filled from their names.
partition: {column: flight_date, start: 2013-08-01, end: 2013-12-31}
columns:
  year: int
  month: int
  day: int
  dep_time: int
  sched_dep_time: int
  dep_delay: int
  arr_time: int
  sched_arr_time: int
  arr_delay: int
  carrier: text
  flight: int
  tailnum: text
  origin: text
  dest: text
  air_time: int
  distance: int
  hour: int
  minute: int
  time_hour: timestamptz
checks:
  - {type: size, threshold: 650, description: A day with fewer flights is probably a cut-off file.}
  - {name: one_row_a_flight, type: unique, columns: [carrier, flight, origin, sched_dep_time]}
  - {type: containment, column: origin, values: [EWR, JFK, LGA]}
  - {name: known_carrier, type: reference, columns: [carrier], to: raw.airlines}
  - {name: known_plane, type: reference, columns: [tailnum], to: raw.planes, severity: warn}
  - {name: known_destination, type: reference, columns: [dest], to: raw.airports, to_columns: [faa], severity: warn}
  - {name: mostly_departed, type: complete, column: dep_time, threshold: 0.9, severity: warn}
drift: {dimensions: [origin, carrier], holidays: US}
