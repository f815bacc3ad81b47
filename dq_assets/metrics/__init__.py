"""What can be measured, and the planner that shares the work."""
