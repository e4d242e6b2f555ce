package worker

import (
	"errors"
	"net"
	"os"
	"syscall"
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

// socketPair returns two connected sockets: one to use, and one to give to the other process.
func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	ours, err := socketOf(os.NewFile(uintptr(pair[0]), "socket"))
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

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

// sendWithFile sends a message that carries an open file.
func sendWithFile(to *net.UnixConn, message []byte, f *os.File) error {
	_, _, err := to.WriteMsgUnix(message, syscall.UnixRights(int(f.Fd())), nil)
	return err
}

// receive reads one message into the buffer, and returns it with the file that it carries, if any.
func receive(from *net.UnixConn, buffer []byte) ([]byte, *os.File, error) {
	rights := make([]byte, syscall.CmsgSpace(4))
	n, rightsBytes, _, _, err := from.ReadMsgUnix(buffer, rights)
	if err != nil {
		return nil, nil, err
	}
	attached, err := syscall.ParseSocketControlMessage(rights[:rightsBytes])
	if err != nil || len(attached) == 0 {
		return buffer[:n], nil, err
	}
	descriptors, err := syscall.ParseUnixRights(&attached[0])
	if err != nil || len(descriptors) == 0 {
		return buffer[:n], nil, err
	}
	return buffer[:n], os.NewFile(uintptr(descriptors[0]), "received"), nil
}
