package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Login is how the client proves who it is over SASL.
type Login struct {
	// Mechanism is named as Kafka names it, in any letter case.
	Mechanism string
	// User and Password are the client's id and secret for OAUTHBEARER.
	User, Password string

	TokenURL, Scope string
	Extensions      map[string]string

	// AWSProfile is by default the one that AWS's own tools would use.
	AWSProfile string
}

// SASL returns the login's mechanism. It calls nothing until a connection is made.
func (l Login) SASL(ctx context.Context) (sasl.Mechanism, error) {
	name := strings.ReplaceAll(strings.ToUpper(l.Mechanism), "_", "-")
	if name == "AWS-MSK-IAM" {
		return l.iam(ctx)
	}
	var mechanism sasl.Mechanism
	switch name {
	case "PLAIN":
		mechanism = plain.Auth{User: l.User, Pass: l.Password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = scram.Auth{User: l.User, Pass: l.Password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = scram.Auth{User: l.User, Pass: l.Password}.AsSha512Mechanism()
	case "OAUTHBEARER":
		if l.TokenURL == "" {
			return nil, errors.New("OAUTHBEARER needs the address that issues tokens: give --kafka-token-url")
		}
		mechanism = l.bearer(ctx)
	default:
		return nil, fmt.Errorf("the SASL mechanism %q is not one of "+
			"PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER and AWS_MSK_IAM", l.Mechanism)
	}
	if l.User == "" || l.Password == "" {
		return nil, fmt.Errorf("%s needs --kafka-user and --kafka-password", name)
	}
	return mechanism, nil
}

func (l Login) bearer(ctx context.Context) sasl.Mechanism {
	client := clientcredentials.Config{
		ClientID: l.User, ClientSecret: l.Password, TokenURL: l.TokenURL, Scopes: strings.Fields(l.Scope),
	}
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: requestTimeout})
	tokens := client.TokenSource(ctx)
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// The body of the answer may repeat the request, secret and all.
			return oauth.Auth{}, fmt.Errorf("--kafka-token-url answered %s", refused.Response.Status)
		} else if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: l.Extensions}, nil
	})
}

func (l Login) iam(ctx context.Context) (sasl.Mechanism, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithSharedConfigProfile(l.AWSProfile))
	if err != nil {
		return nil, fmt.Errorf("AWS_MSK_IAM: %w", err)
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		keys, err := config.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, err
	}), nil
}
