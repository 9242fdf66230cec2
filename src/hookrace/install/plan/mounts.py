"""OLD interface."""

from hookrace.install.plan.certificates.secret_contents import files_in

__all__ = ["files_in"]
