"""hold(): acquiring, renewing and releasing a lease around a block, on any backend."""
