"""What all GitOps controllers share: releases that custom resources declare, a sync loop, and drift."""
