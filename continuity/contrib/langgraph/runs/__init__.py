"""The parts of run_turn(). A run is one call of it, over all the attempts that make that call."""
