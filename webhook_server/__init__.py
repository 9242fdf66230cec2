"""The programs that hookrace runs in pods. They use only the standard library.

They are the built-in sample webhook, the sample workloads, the stand-in that replaces a container whose image is not
available, and the webhook that puts stand-ins into pods.
"""
