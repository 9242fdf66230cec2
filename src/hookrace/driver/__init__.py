"""The pieces with which installers, stand-ins and the lab act on a cluster. Each has one job.

Connection       API clients, the audit log and the cluster's health
LabScope         the namespaces, labels and names that belong to one lab
Deadline         the timeline's zero, and the time that a scenario is allowed
BackgroundTasks  threads that end with the lab
Waiter           the one way to wait for a condition
Retry            the one way to repeat a refused write, with RetryQueue to do so in the background
Writer           writes objects within the scope
ObjectWaits      waits for common states of Kubernetes objects
"""
