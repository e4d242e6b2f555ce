package auth_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
)

var here, there = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func authority(now *time.Time, clients ...auth.Client) *auth.Authority {
	return auth.New(auth.Options{Key: []byte("key"), Clients: clients, Lifetime: time.Hour, Now: func() time.Time { return *now }})
}

func token(t *testing.T, a *auth.Authority) string {
	caller, err := a.Login(t.Context(), here, "ana", "secret")
	require.NoError(t, err)
	token, _, err := a.Token(caller)
	require.NoError(t, err)
	return token
}

func TestATokenFollowsTheSettings(t *testing.T) {
	now := time.Now()
	issued := token(t, authority(&now, auth.Client{ID: "ana", Secret: "secret", Grant: auth.Grant{Read: []string{"a"}}}))

	caller, err := authority(&now, auth.Client{ID: "ana", Secret: "secret", Grant: auth.Grant{Read: []string{"b"}}}).Bearer(t.Context(), issued)
	require.NoError(t, err)
	require.False(t, caller.May(auth.Read, "a"))
	require.True(t, caller.May(auth.Read, "B"))
	for _, changed := range []auth.Client{{ID: "ana", Secret: "new"}, {ID: "bo", Secret: "secret"}} {
		_, err := authority(&now, changed).Bearer(t.Context(), issued)
		require.ErrorIs(t, err, failure.Unauthenticated)
	}
}

func TestATokenIsRenewedForADayAtMost(t *testing.T) {
	now := time.Now()
	a := authority(&now, auth.Client{ID: "ana", Secret: "secret"})
	current := token(t, a)
	for halfHours := 1; ; halfHours++ {
		now = now.Add(30 * time.Minute)
		caller, err := a.Bearer(t.Context(), current)
		require.NoError(t, err)
		if current, _, err = a.Token(caller); err != nil || halfHours > 49 {
			require.ErrorIs(t, err, auth.ErrExpired)
			require.InDelta(t, 48, halfHours, 1)
			return
		}
	}
}

func TestGuessesSlowOnlyTheirOwnAddress(t *testing.T) {
	now := time.Now()
	a := authority(&now, auth.Client{ID: "ana", Secret: "secret"})
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	try := func(from netip.Addr, secret string) error {
		_, err := a.Login(impatient, from, "ana", secret)
		return err
	}
	for range 21 {
		require.ErrorIs(t, try(here, "guess"), failure.Unauthenticated)
	}
	require.ErrorIs(t, try(here, "guess"), failure.Unavailable)
	require.ErrorIs(t, try(here, "secret"), failure.Unavailable)
	require.NoError(t, try(there, "secret"))
	now = now.Add(time.Second)
	require.NoError(t, try(here, "secret"))
}
