"""The work behind `scan`: what in legacy code will break, told without running it."""
