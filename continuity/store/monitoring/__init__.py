"""What operators watch: events, statistics and the health check."""
