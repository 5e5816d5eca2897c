"""A support chat on the inbox. docs/tutorial.md goes through it."""
