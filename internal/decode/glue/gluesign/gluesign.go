// Package gluesign finds the endpoint of the AWS Glue Schema Registry, and signs requests to it.
// It is apart from package glue so that decoding does not import the AWS SDK.
package gluesign

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
)

const credentialsTimeout = 10 * time.Second

var errNoRegion = errors.New("no region is set: set --glue-region or AWS_REGION")

// awsHost matches the hosts of AWS's own endpoints for Glue, private ones too, and finds their region.
var awsHost = regexp.MustCompile(`\bglue(?:-fips)?\.([a-z0-9-]+)\.(vpce\.)?(amazonaws\.com(\.cn)?|api\.aws)$`)

// placeholderKeys sign the requests that must not show the real credentials. An emulator of AWS
// takes any keys, but needs a signature to tell which service is meant.
var placeholderKeys = aws.Credentials{AccessKeyID: "frazil", SecretAccessKey: "frazil"}

// Signer addresses and signs the requests to AWS Glue. It reads the AWS settings at its first
// request, so a gateway with no table that needs Glue never looks for credentials.
type Signer struct {
	region, endpoint, registryURL string

	mu     sync.Mutex
	loaded *aws.Config
}

// New returns a signer. Any argument may be empty. registryURL serves as the
// endpoint if neither endpoint nor one of AWS's variables names one.
func New(region, endpoint, registryURL string) (*Signer, error) {
	if endpoint != "" {
		if _, err := parseEndpoint(endpoint); err != nil {
			return nil, err
		}
	}
	return &Signer{region: region, endpoint: endpoint, registryURL: registryURL}, nil
}

// namedEndpoint returns the endpoint that a setting or a variable names, or "".
func (s *Signer) namedEndpoint() string {
	if strings.EqualFold(os.Getenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), "true") {
		return s.endpoint
	}
	return cmp.Or(s.endpoint, os.Getenv("AWS_ENDPOINT_URL_GLUE"), os.Getenv("AWS_ENDPOINT_URL"))
}

// UsesRegistryURL reports whether the URL of --schema-registry serves as Glue's endpoint.
func (s *Signer) UsesRegistryURL() bool { return s.registryURL != "" && s.namedEndpoint() == "" }

func (s *Signer) load(ctx context.Context) (*aws.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded == nil {
		loaded, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(s.region))
		if err != nil {
			return nil, fmt.Errorf("read the AWS settings: %w", err)
		}
		s.loaded = &loaded
	}
	return s.loaded, nil
}

// locate returns Glue's URL, and the region to sign for.
func (s *Signer) locate(settings *aws.Config) (address *url.URL, region string, err error) {
	endpoint := cmp.Or(s.namedEndpoint(), s.registryURL, aws.ToString(settings.BaseEndpoint))
	switch {
	case endpoint != "":
	case settings.Region == "":
		return nil, "", errNoRegion
	case strings.HasPrefix(settings.Region, "cn-"):
		endpoint = "https://glue." + settings.Region + ".amazonaws.com.cn"
	default:
		endpoint = "https://glue." + settings.Region + ".amazonaws.com"
	}
	address, err = parseEndpoint(endpoint)
	if err != nil {
		return nil, "", err
	}
	if host := awsHost.FindStringSubmatch(address.Hostname()); host != nil {
		return address, cmp.Or(s.region, host[1]), nil
	}
	return address, cmp.Or(settings.Region, "us-east-1"), nil
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	address, err := url.Parse(endpoint)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return nil, errors.New("the endpoint must be a URL, such as https://glue.eu-west-1.amazonaws.com")
	}
	address.User, address.Path = nil, cmp.Or(address.Path, "/")
	return address, nil
}

// Prepare gives a request its URL and its signature. It is for glue.Options.
func (s *Signer) Prepare(request *http.Request, body []byte) (err error) {
	ctx, cancel := context.WithTimeout(request.Context(), credentialsTimeout)
	defer cancel()
	settings, err := s.load(ctx)
	if err != nil {
		return err
	}
	var region string
	request.URL, region, err = s.locate(settings)
	if err != nil {
		return err
	}
	isAWS := awsHost.MatchString(request.URL.Hostname())
	keys := placeholderKeys
	if isAWS || !s.UsesRegistryURL() { // --schema-registry may well be another registry.
		keys, err = settings.Credentials.Retrieve(ctx)
	}
	switch {
	case err != nil && isAWS:
		return fmt.Errorf("find AWS credentials: %w", err)
	case err != nil: // Another server, such as a proxy that signs, may need no credentials.
		return nil
	}
	sum := sha256.Sum256(body)
	return v4.NewSigner().SignHTTP(ctx, keys, request, hex.EncodeToString(sum[:]), "glue", region, time.Now())
}
