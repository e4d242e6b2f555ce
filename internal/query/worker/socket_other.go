//go:build !linux

package worker

import (
	"errors"
	"net"
	"os"
)

// Only on Linux does a worker borrow its files, so nothing here is called.

func socketPair() (*net.UnixConn, *os.File, error) { return nil, nil, errors.ErrUnsupported }

func sendWithFile(*net.UnixConn, []byte, *os.File) error { return errors.ErrUnsupported }

func receive(*net.UnixConn, []byte) ([]byte, *os.File, error) { return nil, nil, errors.ErrUnsupported }
