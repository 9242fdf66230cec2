"""The building blocks that installers, stand-ins and the lab use to act on a cluster.

A lab is one scenario run's access to a cluster. Several labs may share a cluster.

Connection       API clients, the audit log and the cluster's health
LabScope         the namespaces, labels and names that belong to a single lab
Deadline         the start of the timeline, and the scenario's time limit
BackgroundTasks  threads that stop when the lab is closed
Waiter           waits for a condition; all waits go through this class
Retry            retries a refused write; RetryQueue retries in the background
Writer           writes objects and keeps them within the LabScope
ObjectWaits      waits for common states of Kubernetes objects
"""
