"""Wakes a process's waiters and watchers. One thread looks out for all of them."""
