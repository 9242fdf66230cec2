"""Renews the certificates that an install's servers present, and observes what each pod then serves."""
