description: Each airport's weather for the day, built in Python.
owner: analytics@example.com
python: weather.py:build
partition: {column: flight_date, start: 2013-11-01, end: 2013-12-31}
inputs: [raw.weather]
checks:
  - {type: non_negative, column: rain}
