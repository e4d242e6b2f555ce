package config

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/magiconair/properties"

	"github.com/frazil-io/frazil/internal/kafka"
)

// connection is all that it takes to reach a cluster.
type connection struct {
	brokers List
	rack    string
	tls     bool
	certs   certificates
	login   kafka.Login
}

// readProperties reads a Java or librdkafka client's settings. It passes over
// those that have no bearing on a connection, such as group.id.
func readProperties(path string) (c connection, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // the parser continues no line that ends in CRLF
	file, err := loader.LoadBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return c, errors.New("it is not a properties file") // the parser's error quotes the text
	}
	get := func(names ...string) (value string) {
		for _, name := range names {
			value = cmp.Or(value, strings.TrimSpace(file.GetString(name, "")))
		}
		return value
	}
	_ = c.brokers.UnmarshalText([]byte(get("bootstrap.servers"))) // any text is a list
	c.rack = get("client.rack")

	protocol := strings.ToUpper(cmp.Or(get("security.protocol"), "PLAINTEXT"))
	if err := oneOf("security.protocol", Word(protocol), "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"); err != nil {
		return c, err
	}
	if c.tls = strings.HasSuffix(protocol, "SSL"); c.tls {
		hosts := file.GetString("ssl.endpoint.identification.algorithm", "https")
		c.certs = certificates{
			ca:          get("ssl.truststore.certificates", "ssl.truststore.location", "ssl.ca.pem", "ssl.ca.location"),
			cert:        get("ssl.keystore.certificate.chain", "ssl.keystore.location", "ssl.certificate.pem", "ssl.certificate.location"),
			key:         get("ssl.keystore.key", "ssl.key.pem", "ssl.key.location"),
			keyPassword: get("ssl.key.password"),
			anyHost:     strings.TrimSpace(hosts) == "" || strings.EqualFold(hosts, "none"),
		}
	}
	if !strings.HasPrefix(protocol, "SASL") {
		return c, nil
	}
	jaas := jaasOptions(get("sasl.jaas.config"))
	if jaas["awsRoleArn"] != "" {
		return c, errors.New("awsRoleArn is not supported: put the role in an AWS profile, and name that in awsProfileName")
	}
	c.login = kafka.Login{
		Mechanism: cmp.Or(get("sasl.mechanism", "sasl.mechanisms"), "GSSAPI"), // Kafka's default
		User: cmp.Or(get("sasl.username", "sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
			jaas["username"], jaas["clientId"]),
		Password: cmp.Or(get("sasl.password", "sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
			jaas["password"], jaas["clientSecret"]),
		TokenURL:   get("sasl.oauthbearer.token.endpoint.url"),
		Scope:      cmp.Or(get("sasl.oauthbearer.scope"), jaas["scope"]),
		Extensions: map[string]string{},
		AWSProfile: jaas["awsProfileName"],
	}
	for name, value := range jaas {
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			c.login.Extensions[extension] = value
		}
	}
	for pair := range strings.SplitSeq(get("sasl.oauthbearer.extensions"), ",") {
		if extension, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			c.login.Extensions[extension] = value
		}
	}
	return c, nil
}

var (
	jaasOption = regexp.MustCompile(`([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// jaasOptions returns the options of a login module: name="value".
func jaasOptions(config string) map[string]string {
	options := map[string]string{}
	for _, m := range jaasOption.FindAllStringSubmatch(config, -1) {
		options[m[1]] = jaasEscape.ReplaceAllString(m[2]+m[3]+m[4], "$1")
	}
	return options
}
