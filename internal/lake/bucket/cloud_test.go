package bucket

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"
)

// openStandIn opens a bucket of the scheme, with its real driver, at a server on loopback.
// Each driver is given its endpoint and a made-up key, so that it looks for neither.
func openStandIn(t *testing.T, scheme string, server *httptest.Server) Bucket {
	host := strings.TrimPrefix(server.URL, "http://")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE":     "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "STORAGE_EMULATOR_HOST": host,
		"AZURE_STORAGE_ACCOUNT": "acme", "AZURE_STORAGE_KEY": "c2VjcmV0",
	} {
		t.Setenv(name, value)
	}
	u, err := url.Parse(map[string]string{
		"s3":    "s3://box/lake?region=us-east-1&endpoint=" + server.URL,
		"gs":    "gs://box/lake",
		"abfss": "abfss://box@acme.dfs.core.windows.net/lake?protocol=http&localemu=true&domain=" + host,
	}[scheme])
	require.NoError(t, err)
	b, err := openCloud(t.Context(), u)
	require.NoError(t, err)
	return b
}

// refuse answers with an error in the form that the store has.
func refuse(w http.ResponseWriter, scheme string, status int, code string) {
	w.Header().Set("x-ms-error-code", code)
	w.WriteHeader(status)
	if scheme == "gs" {
		fmt.Fprintf(w, `{"error": {"code": %d, "message": %q}}`, status, code)
	} else {
		fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><Error><Code>%s</Code><Message>no</Message></Error>`, code)
	}
}

// requireOutage requires that every operation fails, with an error that says nothing about the object.
func requireOutage(t *testing.T, b Bucket) {
	ctx := t.Context()
	_, openErr := b.Open(ctx, "a/b", 0, -1)
	_, listErr := b.List(ctx, "a")
	for name, err := range map[string]error{
		"open": openErr, "list": listErr, "delete": b.Delete(ctx, "a/b"),
		"put": b.Put(ctx, "a/b", strings.NewReader("x")), "create": b.Create(ctx, "a/b", []byte("x")),
	} {
		require.Error(t, err, name)
		require.NotErrorIs(t, err, fs.ErrNotExist, name)
		require.NotErrorIs(t, err, fs.ErrExist, name)
	}
}

func TestOnlyAMissingObjectIsNotFound(t *testing.T) {
	for _, c := range []struct {
		scheme  string
		status  int
		code    string
		missing bool
	}{
		{"gs", 404, "notFound", true},
		{"gs", 403, "objectUnderActiveHold", false},
		{"abfss", 404, "BlobNotFound", true},
		{"abfss", 404, "ContainerNotFound", false},
		{"abfss", 403, "AuthorizationPermissionMismatch", false},
		{"s3", 404, "NoSuchKey", true},
		{"s3", 404, "NoSuchBucket", false},
		{"s3", 403, "AccessDenied", false},
		{"s3", 403, "ObjectNotInActiveTierError", false},
		{"s3", 301, "PermanentRedirect", false},
	} {
		t.Run(c.scheme+" "+c.code, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Method == http.MethodHead && !c.missing {
					return // S3's driver asks this before a delete
				}
				refuse(w, c.scheme, c.status, c.code)
			}))
			defer server.Close()
			b := openStandIn(t, c.scheme, server)
			if !c.missing {
				requireOutage(t, b)
				return
			}
			_, err := b.Open(t.Context(), "a/b", 0, -1)
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.NoError(t, b.Delete(t.Context(), "a/b"))
		})
	}
}

// deadTransport fails each request without touching the network.
type deadTransport struct {
	err  error
	host atomic.Value
}

func (d *deadTransport) Do(r *http.Request) (*http.Response, error) {
	d.host.Store(r.URL.Host)
	return nil, d.err
}

func openAzure(t *testing.T, lake string, transport *deadTransport) (Bucket, error) {
	opener := &azureblob.URLOpener{
		ServiceURLOptions: azureblob.ServiceURLOptions{StorageDomain: os.Getenv("AZURE_STORAGE_DOMAIN")},
		MakeClient: func(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
			options := azcore.ClientOptions{Transport: transport, Retry: policy.RetryOptions{MaxRetries: -1}}
			return container.NewClientWithNoCredential(string(service)+"/"+string(name),
				&container.ClientOptions{ClientOptions: options})
		},
	}
	address, err := Parse(lake)
	require.NoError(t, err)
	drivers := new(blob.URLMux)
	drivers.RegisterBucket(azureblob.Scheme, opener)
	blobs, err := drivers.OpenBucketURL(t.Context(), driverURL(address.url))
	return cloud{blobs, address.url.Scheme}, err
}

func TestAFailureOnTheWayIsAnOutage(t *testing.T) {
	for _, cause := range []error{
		&net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", Name: "acme", IsNotFound: true}},
		&fs.PathError{Op: "open", Path: "token", Err: fs.ErrNotExist},
	} {
		b, err := openAzure(t, "abfss://box@acme.dfs.core.windows.net", &deadTransport{err: cause})
		require.NoError(t, err)
		requireOutage(t, b)
	}
}

func TestAnAzureURLNamesItsCloud(t *testing.T) {
	hostOf := func(lake string) any {
		transport := &deadTransport{err: io.ErrClosedPipe}
		b, err := openAzure(t, "abfss://box@"+lake, transport)
		require.NoError(t, err)
		require.ErrorIs(t, b.Delete(t.Context(), "a"), transport.err)
		return transport.host.Load()
	}
	for lake, want := range map[string]string{
		"acme.dfs.core.windows.net/lake":        "acme.blob.core.windows.net",
		"acme.dfs.core.usgovcloudapi.net/lake":  "acme.blob.core.usgovcloudapi.net",
		"acme.DFS.core.chinacloudapi.cn":        "acme.blob.core.chinacloudapi.cn",
		"acme.blob.core.chinacloudapi.cn":       "acme.blob.core.chinacloudapi.cn",
		"acme.privatelink.dfs.core.windows.net": "acme.blob.core.windows.net",
		"acme":                                  "acme.blob.core.windows.net",

		"acme.dfs.core.windows.net?domain=blob.core.usgovcloudapi.net": "acme.blob.core.usgovcloudapi.net",
	} {
		require.Equal(t, want, hostOf(lake), lake)
	}
	_, err := openAzure(t, "abfss://box@acme.dfs.example.com", &deadTransport{})
	require.ErrorContains(t, err, "blob.example.com", "a cloud that the driver does not know is refused")

	t.Setenv("AZURE_STORAGE_DOMAIN", "blob.core.usgovcloudapi.net")
	require.Equal(t, "acme.blob.core.usgovcloudapi.net", hostOf("acme.dfs.core.windows.net"))
}
