package worker

import (
	"net"
	"os"
	"syscall"
)

// socketPair returns two connected sockets: one to use, and one to give to the other process.
func socketPair() (*net.UnixConn, *os.File, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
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
