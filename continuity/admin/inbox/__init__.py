"""The lists, pages and actions for messages, schedules and pauses."""
