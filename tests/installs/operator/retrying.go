package main

import (
	"context"
	"log"
	"time"
)

// retry calls `attempt` until it succeeds or the context ends.
func retry(ctx context.Context, attempt func() error) {
	var lastLogged string
	for ; ctx.Err() == nil; sleep(ctx, 500*time.Millisecond) {
		err := attempt()
		if err == nil {
			return
		}
		if err.Error() != lastLogged {
			lastLogged = err.Error()
			log.Print(err)
		}
	}
}

// reconcileEverySecond polls, because a watch needs permissions that most of the tests' installs do not grant.
func reconcileEverySecond(ctx context.Context, reconcile func() error) {
	for ; ctx.Err() == nil; sleep(ctx, time.Second) {
		retry(ctx, reconcile)
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
