select
    flight_date,
    origin,
    carrier,
    airlines.name as airline,
    count(*) as flights,
    count(*) filter (where dep_time is null) as cancelled,
    count(*) filter (where dep_delay > 15) as delayed
from raw.flights
join raw.airlines using (carrier)
group by all
