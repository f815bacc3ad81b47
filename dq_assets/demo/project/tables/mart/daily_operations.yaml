description: One row an airport and day, with its flights and its weather.
owner: analytics@example.com
sql: daily_operations.sql
partition: {column: flight_date, start: 2013-11-01, end: 2013-12-31}
checks:
  - {type: unique, columns: [origin]}
  - name: no_flight_lost
    type: sql
    query: |
      select * from (select sum(flights) as counted from mart.daily_operations), (select count(*) as flown from raw.flights)
      where counted <> flown
