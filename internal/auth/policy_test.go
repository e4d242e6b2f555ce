package auth_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
)

func reading(secret string, tables ...string) auth.Options {
	client := auth.Client{ID: "ana", Secret: secret, Grant: auth.Grant{Read: tables}}
	return auth.Options{Clients: []auth.Client{client}, Lifetime: time.Hour}
}

func TestACallerIsToldOnlyOfTheAccessThatItLoses(t *testing.T) {
	now := time.Now()
	a := authority(&now, reading("secret", "a", "b").Clients...)
	caller := bearer(t, a, token(t, a))
	lost := map[string][]failure.Kind{}
	watch := func(name string, tables ...string) (stop func()) {
		return caller.AfterLosingAccess(func(why error) { lost[name] = append(lost[name], failure.KindOf(why)) }, tables...)
	}
	watch("connection")
	watch("a", "a")
	watch("join", "a", "b")
	watch("stopped", "b")()

	a.Reconfigure(reading("secret", "*"))
	require.Empty(t, lost)
	require.True(t, caller.May(auth.Read, "c"))

	a.Reconfigure(reading("secret", "a"))
	watch("late", "b")
	forbidden, revoked := []failure.Kind{failure.Forbidden}, []failure.Kind{failure.Unauthenticated}
	require.Equal(t, map[string][]failure.Kind{"join": forbidden, "late": forbidden}, lost)

	a.Reconfigure(reading("rotated", "*"))
	require.Equal(t, map[string][]failure.Kind{
		"join": forbidden, "late": forbidden, "a": revoked, "connection": revoked,
	}, lost)
	require.ErrorIs(t, caller.Check(auth.Read, "a"), auth.ErrRevoked)
}

func TestASecretThatChangesDuringASignInEarnsNoToken(t *testing.T) {
	now := time.Now()
	a := authority(&now, ana)
	caller, err := a.Login(t.Context(), here, "ana", "secret")
	require.NoError(t, err)
	a.Reconfigure(reading("rotated"))
	issued, _, err := a.Token(caller)
	require.NoError(t, err)
	_, err = a.Bearer(t.Context(), issued)
	require.ErrorIs(t, err, failure.Unauthenticated)
}

func TestASignOutOutlastsTheTokensOfAnEarlierLifetime(t *testing.T) {
	now := time.Now()
	a, options := authority(&now, ana), reading("secret")
	options.Lifetime = 100 * time.Hour
	a.Reconfigure(options)
	long := token(t, a)
	a.Reconfigure(reading("secret"))
	signOut(t, a, renew(t, a, long))
	now = now.Add(99 * time.Hour)
	require.NoError(t, a.SignOuts().Save())
	requireSignedOut(t, a, long)
}
