"""Wakes a process's waiters and watchers. One thread polls for all of them."""
