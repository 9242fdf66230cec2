"""Stand-ins for Flux's controllers, written from their documentation and source. docs/platforms.md lists the files."""
