package cluster

import (
	"fmt"
	"net"
)

// OwnAddress returns the address at which other nodes reach a listener. If it
// listens on every interface, that is the address of the one that faces the broker.
func OwnAddress(listening *net.TCPAddr, broker string) (string, error) {
	address := *listening
	if address.IP.IsUnspecified() {
		route, err := net.Dial("udp", broker) // this picks a route, and sends nothing
		if err != nil {
			return "", fmt.Errorf("cannot tell this node's address (%w): give --cluster-address", err)
		}
		defer route.Close()
		address.IP = route.LocalAddr().(*net.UDPAddr).IP
	}
	return address.String(), nil
}
