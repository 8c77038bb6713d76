"""What every page has: navigation, the run picker, controls, polling and errors."""
