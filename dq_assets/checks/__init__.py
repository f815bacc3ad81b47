"""The check types. Each says what to measure and evaluates the values; none of them runs a query."""
