"""From an example to a description, by asking the reference and the kernel what they accept."""
