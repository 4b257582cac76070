"""The pytest plugin: calls that a suite's passing tests make into a module become examples."""
