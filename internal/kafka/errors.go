package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	// ErrUnreachable means that no broker answered, or none let the client in.
	ErrUnreachable = errors.New("cannot reach Kafka")
	// ErrTwoClusters means that the seeds do not all belong to one cluster.
	ErrTwoClusters = errors.New("the brokers belong to two Kafka clusters")
	// ErrNoTopic means that the cluster has no topic with the name.
	ErrNoTopic = errors.New("no such topic")
	// ErrDenied means that the client lacks a right. The error names which.
	ErrDenied = errors.New("denied by Kafka's ACLs")

	errIncomplete = errors.New("the broker's answer is incomplete")
)

// explainDenied turns a refusal into an error that names the missing ACL.
func explainDenied(right, topic string, err error) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("%w: give the gateway's principal the right %s on topic %s", ErrDenied, right, topic)
	}
	return err
}

// connectionAdvice says what to do about a connection that failed.
func connectionAdvice(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, dropped := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "check the user and the password"
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "check --kafka-sasl against the broker's listener"
	case untrusted:
		return "give the broker's authority in --kafka-ca, and a name from its certificate in --brokers"
	case dropped, errors.Is(err, io.EOF): // some brokers answer a wrong password by hanging up
		return "check --brokers, any password, and the TLS and SASL settings against the broker's listener"
	default:
		return "check --brokers, and that the broker is running"
	}
}
