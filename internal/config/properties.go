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
	"github.com/frazil-io/frazil/internal/system/certs"
)

// clientProperties are the settings of a Java or librdkafka client.
type clientProperties struct{ file *properties.Properties }

// first returns the value of the first of the names that has one.
func (p clientProperties) first(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, strings.TrimSpace(p.file.GetString(name, "")))
	}
	return value
}

// readProperties reads a client.properties file. It ignores the settings that
// have no bearing on a connection, such as group.id.
func readProperties(path string) (s kafka.Settings, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // the parser does not continue a line that ends in CRLF
	file, err := loader.LoadBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return s, errors.New("it is not a properties file") // the parser's error quotes the text
	}
	p := clientProperties{file}
	s.Brokers = splitList(p.first("bootstrap.servers"))
	s.Rack = p.first("client.rack")

	protocol := strings.ToUpper(cmp.Or(p.first("security.protocol"), "PLAINTEXT"))
	if err := oneOf("security.protocol", Word(protocol), "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"); err != nil {
		return s, err
	}
	if strings.HasSuffix(protocol, "SSL") {
		s.UseTLS = true
		s.Certificates = p.certificates()
	}
	if strings.HasPrefix(protocol, "SASL") {
		s.Login, err = p.login()
	}
	return s, err
}

func (p clientProperties) certificates() certs.Client {
	hostCheck := p.file.GetString("ssl.endpoint.identification.algorithm", "https")
	return certs.Client{
		CA: p.first("ssl.truststore.certificates", "ssl.truststore.location", "ssl.ca.pem", "ssl.ca.location"),
		Cert: p.first(
			"ssl.keystore.certificate.chain", "ssl.keystore.location", "ssl.certificate.pem", "ssl.certificate.location"),
		Key:         p.first("ssl.keystore.key", "ssl.key.pem", "ssl.key.location"),
		KeyPassword: p.first("ssl.key.password"),
		AnyHost:     strings.TrimSpace(hostCheck) == "" || strings.EqualFold(hostCheck, "none"),
	}
}

func (p clientProperties) login() (kafka.Login, error) {
	jaas := jaasOptions(p.first("sasl.jaas.config"))
	if jaas["awsRoleArn"] != "" {
		return kafka.Login{}, errors.New(
			"awsRoleArn is not supported: put the role in an AWS profile, and name that in awsProfileName")
	}
	user := p.first("sasl.username", "sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id")
	password := p.first(
		"sasl.password", "sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret")
	login := kafka.Login{
		Mechanism:  cmp.Or(p.first("sasl.mechanism", "sasl.mechanisms"), "GSSAPI"), // Kafka's default
		User:       cmp.Or(user, jaas["username"], jaas["clientId"]),
		Password:   cmp.Or(password, jaas["password"], jaas["clientSecret"]),
		TokenURL:   p.first("sasl.oauthbearer.token.endpoint.url"),
		Scope:      cmp.Or(p.first("sasl.oauthbearer.scope"), jaas["scope"]),
		Extensions: map[string]string{},
		AWSProfile: jaas["awsProfileName"],
	}
	for name, value := range jaas {
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			login.Extensions[extension] = value
		}
	}
	for pair := range strings.SplitSeq(p.first("sasl.oauthbearer.extensions"), ",") {
		if extension, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			login.Extensions[extension] = value
		}
	}
	return login, nil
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
