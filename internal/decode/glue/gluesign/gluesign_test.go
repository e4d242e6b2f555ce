package gluesign

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
)

// setAWSVariables leaves the SDK with fixed credentials and the variables, and with no way to find others.
func setAWSVariables(t *testing.T, variables ...string) {
	t.Helper()
	absent := filepath.Join(t.TempDir(), "absent")
	for _, variable := range append([]string{
		"AWS_ACCESS_KEY_ID=AKIDTEST", "AWS_SECRET_ACCESS_KEY=secret", "AWS_SESSION_TOKEN=token",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + absent, "AWS_SHARED_CREDENTIALS_FILE=" + absent,
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_GLUE",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	}, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// prepared returns a request as the signer leaves it. Nothing sends it.
func prepared(t *testing.T, s *Signer) (*http.Request, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("{}"))
	require.NoError(t, err)
	return request, s.Prepare(request, []byte("{}"))
}

func TestWhereGlueIsAndHowItsRequestsAreSigned(t *testing.T) {
	const registry, private = "http://127.0.0.1:1", "https://vpce-1.glue.eu-north-1.vpce.amazonaws.com/"
	for _, c := range []struct {
		signer      *Signer
		variables   []string
		url, region string
	}{
		{&Signer{}, []string{"AWS_REGION=eu-west-1"}, "https://glue.eu-west-1.amazonaws.com/", "eu-west-1"},
		{
			&Signer{region: "cn-north-1"}, []string{"AWS_REGION=eu-west-1"},
			"https://glue.cn-north-1.amazonaws.com.cn/", "cn-north-1",
		},
		{&Signer{endpoint: "http://kari:pw@127.0.0.1:1/x"}, nil, "http://127.0.0.1:1/x", "us-east-1"},
		{&Signer{registryURL: private}, nil, private, "eu-north-1"},
		{&Signer{registryURL: registry, endpoint: private}, []string{"AWS_REGION=eu-west-1"}, private,
			"eu-north-1"},
		{
			&Signer{registryURL: registry, region: "eu-west-3"},
			[]string{"AWS_ENDPOINT_URL=http://127.0.0.1:2", "AWS_ENDPOINT_URL_GLUE=http://127.0.0.1:3"},
			"http://127.0.0.1:3/", "eu-west-3",
		},
	} {
		setAWSVariables(t, c.variables...)
		request, err := prepared(t, c.signer)
		require.NoError(t, err)
		require.Equal(t, c.url, request.URL.String())

		at, err := time.Parse("20060102T150405Z", request.Header.Get("X-Amz-Date"))
		require.NoError(t, err)
		want, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.url, strings.NewReader("{}"))
		require.NoError(t, err)
		keys := aws.Credentials{AccessKeyID: "AKIDTEST", SecretAccessKey: "secret", SessionToken: "token"}
		sum := sha256.Sum256([]byte("{}"))
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), keys, want, hex.EncodeToString(sum[:]), "glue",
			c.region, at))
		require.Equal(t, want.Header, request.Header)
	}
}

func TestAnotherRegistryIsNotShownTheAWSCredentials(t *testing.T) {
	setAWSVariables(t)
	for _, registry := range []string{"http://127.0.0.1:1", "https://registry-1.eu-west-1.elb.amazonaws.com"} {
		request, err := prepared(t, &Signer{registryURL: registry, region: "eu-west-1"})
		require.NoError(t, err)
		require.Contains(t, request.Header.Get("Authorization"), "Credential=frazil/")
		require.Empty(t, request.Header.Get("X-Amz-Security-Token"))
	}
}

func TestGlueWithoutARegionOrCredentials(t *testing.T) {
	setAWSVariables(t, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
	_, err := prepared(t, &Signer{})
	require.ErrorContains(t, err, "--glue-region")
	_, err = prepared(t, &Signer{region: "eu-west-1"})
	require.ErrorContains(t, err, "find AWS credentials")
	request, err := prepared(t, &Signer{endpoint: "http://127.0.0.1:1"})
	require.NoError(t, err)
	require.Empty(t, request.Header.Get("Authorization"))
}
