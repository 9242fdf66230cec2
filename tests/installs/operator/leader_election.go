package main

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

func withLeaderElection(options ctrl.Options) ctrl.Options {
	// These are longer than the defaults, so that a busy test machine does not cost the leader its Lease.
	duration, renewDeadline := 25*time.Second, 20*time.Second
	options.LeaderElection = *leaderElect || *lease > 0
	options.LeaderElectionID = operatorName
	options.LeaderElectionReleaseOnCancel = *lease == 0
	if *lease > 0 {
		// No uninstall deletes a Lease in kube-system, so the next install's pod has to wait until it has expired.
		options.LeaderElectionNamespace = "kube-system"
		duration, renewDeadline = *lease, *lease*2/3
	}
	options.LeaseDuration, options.RenewDeadline = &duration, &renewDeadline
	return options
}

type onEveryReplica func(context.Context) error

func (run onEveryReplica) Start(ctx context.Context) error { return run(ctx) }
func (onEveryReplica) NeedLeaderElection() bool            { return false }

// Without leader election, every replica counts as the leader.
type onTheLeader func(context.Context) error

func (run onTheLeader) Start(ctx context.Context) error { return run(ctx) }
func (onTheLeader) NeedLeaderElection() bool            { return true }
