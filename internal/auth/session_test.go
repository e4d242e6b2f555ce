package auth_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
)

var ana = auth.Client{ID: "ana", Secret: "secret"}

func bearer(t *testing.T, a *auth.Authority, token string) auth.Caller {
	t.Helper()
	caller, err := a.Bearer(t.Context(), token)
	require.NoError(t, err)
	return caller
}

func renew(t *testing.T, a *auth.Authority, token string) string {
	t.Helper()
	next, _, err := a.Token(bearer(t, a, token))
	require.NoError(t, err)
	return next
}

func signOut(t *testing.T, a *auth.Authority, token string) auth.SignOut {
	t.Helper()
	out, err := a.SignOut(bearer(t, a, token))
	require.NoError(t, err)
	return out
}

func requireSignedOut(t *testing.T, a *auth.Authority, tokens ...string) {
	t.Helper()
	for _, token := range tokens {
		_, err := a.Bearer(t.Context(), token)
		require.ErrorIs(t, err, auth.ErrSignedOut)
	}
}

// releasedToken seals claims as the first release did.
func releasedToken(signedIn, expires time.Time) string {
	claims := fmt.Sprintf(`{"c":"ana","p":%d,"e":%d}`, signedIn.Unix(), expires.Unix())
	mac := hmac.New(sha256.New, []byte("key"))
	fmt.Fprintf(mac, "6:secret%d:%s6:bearer", len(claims), claims)
	encode := base64.RawURLEncoding.EncodeToString
	return "frazil1_" + encode([]byte(claims)) + "." + encode(mac.Sum(nil))
}

func TestASignOutEndsEveryRenewalAndNoOtherSession(t *testing.T) {
	now := time.Now()
	a := authority(&now, ana)
	for _, first := range []string{token(t, a), releasedToken(now, now.Add(time.Hour))} {
		sibling := token(t, a) // of the same instant
		now = now.Add(time.Minute)
		second := renew(t, a, first)
		now = now.Add(time.Minute)
		third := renew(t, a, second)

		ended := map[string]int{}
		for _, token := range []string{first, sibling} {
			defer bearer(t, a, token).AfterSignOut(func() { ended[token]++ })()
		}
		bearer(t, a, third).AfterSignOut(func() { ended[third]++ })()
		late := bearer(t, a, second)
		signOut(t, a, second)
		late.AfterSignOut(func() { ended[second]++ })

		require.Equal(t, map[string]int{first: 1, second: 1}, ended)
		requireSignedOut(t, a, first, second, third)
		bearer(t, a, renew(t, a, sibling))
	}
}

func TestATokenOfTheFirstReleaseIsRenewedForItsOwnDay(t *testing.T) {
	now := time.Now()
	a := authority(&now, ana)
	renew(t, a, releasedToken(now.Add(-23*time.Hour), now.Add(time.Minute)))
	_, _, err := a.Token(bearer(t, a, releasedToken(now.Add(-25*time.Hour), now.Add(time.Minute))))
	require.ErrorIs(t, err, auth.ErrExpired)
}

// disk is auth.Files that can be full.
type disk struct {
	files map[string][]byte
	full  bool
}

func (d *disk) ReadFile(name string) ([]byte, error) {
	if contents, ok := d.files[name]; ok {
		return contents, nil
	}
	return nil, fs.ErrNotExist
}

func (d *disk) WriteFile(name string, contents []byte) error {
	if d.full {
		return errors.New("no space left on device")
	}
	d.files[name] = contents
	return nil
}

func (d *disk) start(t *testing.T, now *time.Time) *auth.Authority {
	a := authority(now, ana)
	require.NoError(t, a.SignOuts().Load(d))
	return a
}

func TestASignOutIsKeptUntilNoNodeCouldHaveACredentialOfIt(t *testing.T) {
	now, d := time.Now(), &disk{files: map[string][]byte{}}
	a, unaware := d.start(t, &now), authority(&now, ana)
	current := token(t, a)
	signOut(t, a, current)

	var keys auth.Keys
	for {
		requireSignedOut(t, d.start(t, &now), current)
		now = now.Add(59 * time.Minute)
		caller := bearer(t, unaware, current)
		keys = unaware.Vend(caller, "t")
		next, _, err := unaware.Token(caller)
		if err != nil {
			break
		}
		current = next
	}
	now = keys.Expires
	require.NoError(t, a.SignOuts().Save())
	require.Len(t, a.SignOuts().All(), 1)

	now = now.Add(time.Hour)
	require.NoError(t, a.SignOuts().Save())
	require.Empty(t, a.SignOuts().All())
	require.Zero(t, a.SignOuts().Digest())
	require.Equal(t, 1, strings.Count(string(d.files["auth.signouts"]), "\n"))
}

func TestASignOutHoldsOnAFullDiskAndIsStoredLater(t *testing.T) {
	now, d := time.Now(), &disk{files: map[string][]byte{}, full: true}
	a := d.start(t, &now)
	issued := token(t, a)
	_, err := a.SignOut(bearer(t, a, issued))
	require.ErrorIs(t, err, auth.ErrNotStored)
	requireSignedOut(t, a, issued)
	require.Error(t, a.SignOuts().Save())

	d.full = false
	require.NoError(t, a.SignOuts().Save())
	requireSignedOut(t, d.start(t, &now), issued)

	d.files["auth.signouts"] = append(d.files["auth.signouts"], "x\n"...)
	require.ErrorContains(t, authority(&now, ana).SignOuts().Load(d), "damaged")
}

func TestOneClientCannotUseUpTheSignOuts(t *testing.T) {
	now := time.Now()
	a := authority(&now, ana, auth.Client{ID: "bo", Secret: "secret"})
	parts := strings.Split(signOut(t, a, token(t, a)).String(), "-")
	for number := range 9_999 {
		out, ok := auth.ParseSignOut(fmt.Sprintf("%s-%016x-%s", parts[0], number, parts[2]))
		require.True(t, ok)
		a.SignOuts().Add(out)
	}
	_, err := a.SignOut(bearer(t, a, token(t, a)))
	require.ErrorContains(t, err, "change the client's secret")
	require.NotErrorIs(t, err, auth.ErrNotStored)

	bo, err := a.Login(t.Context(), here, "bo", "secret")
	require.NoError(t, err)
	issued, _, err := a.Token(bo)
	require.NoError(t, err)
	signOut(t, a, issued)
	requireSignedOut(t, a, issued)
}
