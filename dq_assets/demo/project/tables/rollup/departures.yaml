description: Flights, cancellations and delays by airport and carrier.
owner: analytics@example.com
sql: departures.sql
partition: {column: flight_date, start: 2013-11-01, end: 2013-12-31}
inputs:
  raw.flights:
    checks:
      - {type: complete, columns: [carrier]}
checks:
  - {type: unique, columns: [origin, carrier]}
