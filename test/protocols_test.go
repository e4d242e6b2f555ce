//go:build cgo

package test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/system/porttest"
)

// redis sends an inline command, and returns the last line of a reply that is no array.
func redis(t *testing.T, conn net.Conn, command string) string {
	t.Helper()
	_, _ = fmt.Fprintf(conn, "%s\r\n", command)
	replies := bufio.NewReader(conn)
	line, err := replies.ReadString('\n')
	if err == nil && line[0] == '$' && line[1] != '-' {
		line, err = replies.ReadString('\n')
	}
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

func TestEveryProtocolRespectsGrantsAndTLS(t *testing.T) {
	t.Parallel()
	id := newIdentity(t, net.IPv4(127, 0, 0, 1))
	ca, secure := tempFile(t, id.cert), &tls.Config{RootCAs: id.trusted}
	redisAt, flightAt, sqlAt := porttest.Reserve(t), porttest.Reserve(t), porttest.Reserve(t)
	g := newGateway(t, twoTopics(t), "auth: {clients: [{id: ana, secret: ana-s3cret, read: [t]}]}",
		"--tls-cert", ca, "--tls-key", tempFile(t, id.key), "--redis-listen", redisAt, "--flight-listen", flightAt, "--sql-listen", sqlAt)
	ctx := t.Context()

	conn, err := tls.Dial("tcp", redisAt, secure)
	require.NoError(t, err)
	defer conn.Close()
	for _, step := range [][2]string{
		{"GET t:1", "-NOAUTH"}, {"AUTH ana guess", "-WRONGPASS"}, {"AUTH guess", "-WRONGPASS"}, {"AUTH ana ana-s3cret", "+OK"},
		{"get T:1", `{"n":1}`}, {"GET t:3", "$-1"}, {"MGET t:1 payroll:1", "-NOPERM"}, {"GET nothing:1", "-NOPERM"},
		{"SET t:1 2", "-ERR unknown command"}, {"GET t", "-ERR a key is"}, {"GET " + strings.Repeat("x", 1<<20-4), "-ERR a command has at most"},
	} {
		require.True(t, strings.HasPrefix(redis(t, conn, step[0]), step[1]), "%.20s", step[0])
	}

	client, err := flight.NewClientWithMiddleware(flightAt, nil, nil, grpc.WithTransportCredentials(credentials.NewTLS(secure)))
	require.NoError(t, err)
	defer client.Close()
	signedIn, err := client.AuthenticateBasicToken(ctx, "ana", "ana-s3cret")
	require.NoError(t, err)
	for ticket, want := range map[string][2]codes.Code{
		"t": {codes.Unauthenticated, codes.OK}, "payroll": {codes.Unauthenticated, codes.PermissionDenied},
	} {
		descriptor := &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(ticket)}
		_, err = client.GetSchema(ctx, descriptor)
		require.Equal(t, want[0], grpcstatus.Code(err))
		stream, err := client.DoGet(signedIn, &flight.Ticket{Ticket: []byte(ticket)})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.Equal(t, want[1], grpcstatus.Code(err))
	}

	address := "@" + sqlAt + "/frazil?sslrootcert=" + ca + "&sslmode="
	_, err = pgx.Connect(ctx, "postgres://ana:ana-s3cret@"+sqlAt+"/frazil?sslmode=disable")
	require.ErrorContains(t, err, "needs TLS")
	_, err = pgx.Connect(ctx, "postgres://ana:guess"+address+"verify-full")
	require.ErrorContains(t, err, "28P01")
	session, err := pgx.Connect(ctx, "postgres://ana:ana-s3cret"+address+"verify-full")
	require.NoError(t, err)
	defer session.Close(ctx)
	var seen string
	require.NoError(t, session.QueryRow(ctx, "select string_agg(distinct table_name) from information_schema.columns, t").Scan(&seen))
	require.Equal(t, "t", seen)
	for _, text := range []string{"from payroll", "from t, log.payroll", "with payroll as (from payroll) from payroll", "describe payroll"} {
		_, err = session.Exec(ctx, text)
		require.ErrorContains(t, err, "42501", text)
	}

	for _, event := range []string{"lookup", "changes", "sql", "refused"} {
		require.Contains(t, g.log(), "event="+event+" caller=ana")
	}
	require.NotContains(t, g.log(), "s3cret")
	g.stop() // with all three still connected
}
