"""The parts of run_turn(). A run is one call of run_turn(), across all attempts that make it."""
