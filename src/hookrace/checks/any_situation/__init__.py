"""Rules that apply to every situation, or that read only the input."""
