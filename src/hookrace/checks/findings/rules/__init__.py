"""One module for each finding, with its meaning, its rule, its advice and its patch."""
