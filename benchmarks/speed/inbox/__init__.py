"""The inbox against DBOS and procrastinate, and against itself under load."""
