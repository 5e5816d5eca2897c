"""A chat's handler and history for a graph whose state has `messages`."""
