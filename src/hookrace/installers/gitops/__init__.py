"""Code shared by all GitOps controllers: releases declared by custom resources, the sync loop, and drift detection."""
