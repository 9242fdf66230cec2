"""Old interface. Use hookrace.install.model.Install."""

from hookrace.install.model import Install

Files = Install
