"""What every benchmark runs on: its servers, its timer and its tables of results."""
