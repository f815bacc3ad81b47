description: Hourly weather at the three airports, in one file for the year.
owner: operations@example.com
load: {path: landing/weather.csv, null_values: [NA]}
# time_hour is in UTC; a row's day is read in the project's time zone.
partition: {column: time_hour, start: 2013-11-01, end: 2013-12-31}
checks:
  - {type: size, threshold: 48}
  - name: one_row_an_hour
    type: unique
    columns: [origin, year, month, day, hour]
    description: Flights are joined to the weather by this key, so a repeated hour would double them.
  - {type: max, column: wind_speed, max: 120, severity: warn}
