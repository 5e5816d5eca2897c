"""What turns emit: storing it behind the fence, reading it, and removing it."""
