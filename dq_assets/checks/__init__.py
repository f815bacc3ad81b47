"""The check types. Each says what to measure and judges the numbers; none of them runs a query."""
