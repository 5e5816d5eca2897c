"""Threads, locks and context managers that survive forks, interrupts and cancellation."""
