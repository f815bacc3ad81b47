"""Alerts: one for each trouble, routed to those who need it, and delivered from an outbox."""
