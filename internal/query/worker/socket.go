package worker

import (
	"errors"
	"net"
	"os"
)

// A worker gets its files from the gateway, over Unix sockets that keep the bounds of messages.
//
// To open a file, it makes a pair of sockets, and sends one with the file's name on the
// socket that it inherited. The gateway answers on the new one, with messageLocal or
// messageRemote. Each request for a range is then an offset and a length, and is answered
// by messageLocal, or by as many of messageBytes as it takes. Either side ends by closing
// its socket. The gateway keeps the reason for a failure to itself.
const (
	messageLocal  byte = iota // it carries the open file, and no request follows
	messageRemote             // the size of the file's blocks follows
	messageBytes              // bytes of the range follow

	maxMessageBytes = 64 << 10
	// filesDescriptor is the number that the inherited socket has in a worker.
	filesDescriptor = 3
)

// socketOf turns a file into the socket that it is, and closes the file.
func socketOf(f *os.File) (*net.UnixConn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(errors.New("not a Unix socket"), conn.Close())
	}
	return socket, nil
}
