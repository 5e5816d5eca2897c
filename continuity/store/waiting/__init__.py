"""The queue of holds that wait for an identity, polling, and notifications."""
