package config

import (
	"errors"
	"net"
	"regexp"
	"time"
)

// Cluster is the settings of a gateway that shares its tables. docs/cluster.md explains it.
type Cluster struct {
	ClusterName    string   `name:"cluster" yaml:"cluster" placeholder:"NAME" help:"Share the tables with the gateways that have this name and the same lake."`
	ClusterAddress string   `yaml:"cluster_address" placeholder:"ADDR" help:"Address at which the other nodes reach this one's --listen. The default is that."`
	ClusterTimeout Duration `yaml:"cluster_timeout" default:"10s" help:"How long a node may be silent before the others take its tables."`
}

var clusterName = regexp.MustCompile(`^[\w.-]{1,128}$`)

func (c *Config) checkCluster() error {
	host, _, err := net.SplitHostPort(c.ClusterAddress)
	switch {
	case c.ClusterName == "":
		return nil
	case !clusterName.MatchString(c.ClusterName):
		return errors.New("--cluster must be up to 128 letters, digits and any of _ . -")
	case c.LakeURL == "":
		return errors.New("--cluster needs --lake, through which tables move between nodes")
	case time.Duration(c.ClusterTimeout) < 2*time.Second || time.Duration(c.ClusterTimeout) > time.Hour:
		return errors.New("cluster_timeout must be from 2s to 1h")
	case c.ClusterAddress != "" && (err != nil || host == ""):
		return errors.New("--cluster-address must be HOST:PORT, such as 10.0.0.7:8181")
	}
	return nil
}
