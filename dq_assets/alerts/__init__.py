"""Alerts: one for each problem, routed to those who need it, and delivered from an outbox."""
