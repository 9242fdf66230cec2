"""kubectl. Its runner also does the writing for the tools that hookrace simulates."""
