select
    d.flight_date,
    d.origin,
    airports.name as airport,
    sum(d.flights) as flights,
    sum(d.cancelled) as cancelled,
    sum(d.delayed) as delayed,
    w.rain,
    w.top_wind,
    w.least_visibility
from rollup.departures as d
join raw.airports on airports.faa = d.origin
left join rollup.weather as w on w.origin = d.origin
group by all
