package config

import (
	"errors"
	"net"
	"regexp"
	"time"
)

// Cluster is the settings of a gateway that shares its tables. docs/cluster.md explains it.
type Cluster struct {
	ClusterName    string   `name:"cluster" yaml:"cluster" placeholder:"NAME" help:"Make this gateway a node of the cluster with this name. Its nodes share the tables, and need the same --lake."`
	ClusterAddress string   `yaml:"cluster_address" placeholder:"ADDR" help:"Tell the other nodes to reach this one at this HOST:PORT. The default is the address that it listens on."`
	ClusterTimeout Duration `yaml:"cluster_timeout" default:"10s" help:"Let the other nodes take over a node's tables after it has been silent for this long."`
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
