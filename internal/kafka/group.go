package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupProtocol keeps consumers out of the group, as Kafka Connect's own does.
const groupProtocol = "frazil"

// ErrRejoin means that the group has changed, or has dropped the member.
var ErrRejoin = errors.New("the group is rebalancing")

// Group is a membership of a group under Kafka's classic protocol, which carries
// any metadata that its members send. It commits no offsets.
type Group struct {
	client  *Client
	name    string
	timeout time.Duration

	mu         sync.Mutex
	member     string
	generation int32
}

// Group returns a membership that ends after timeout with no heartbeat.
func (c *Client) Group(name string, timeout time.Duration) *Group {
	return &Group{client: c, name: name, timeout: timeout}
}

func (g *Group) identity() (member string, generation int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.member, g.generation
}

func (g *Group) setIdentity(member string, generation int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.member, g.generation = member, generation
}

// Join takes part in a rebalance. The group's leader calls assign with every member's metadata,
// and Join returns the result to every member.
func (g *Group) Join(
	ctx context.Context, metadata []byte, assign func(generation int32, members [][]byte) []byte,
) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*g.timeout+requestTimeout)
	defer cancel()
	// This keeps the search for the coordinator to the cluster's own brokers.
	if _, err := g.client.ClusterID(ctx); err != nil {
		return nil, err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group = g.name
	join.ProtocolType = groupProtocol
	join.SessionTimeoutMillis = int32(g.timeout.Milliseconds())
	join.RebalanceTimeoutMillis = int32(g.timeout.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: groupProtocol, Metadata: metadata}}
	join.MemberID, _ = g.identity()
	joined, err := join.RequestWith(ctx, g.client.connections.groups)
	if err != nil {
		return nil, err
	}
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		g.setIdentity(joined.MemberID, -1)
	}
	if err := g.explain(joined.ErrorCode); err != nil {
		return nil, err
	}
	g.setIdentity(joined.MemberID, -1)

	request := kmsg.NewPtrSyncGroupRequest()
	request.Group = g.name
	request.Generation = joined.Generation
	request.MemberID = joined.MemberID
	request.ProtocolType = new(groupProtocol)
	request.Protocol = new(groupProtocol)
	if joined.LeaderID == joined.MemberID {
		var members [][]byte
		for _, m := range joined.Members {
			members = append(members, m.ProtocolMetadata)
		}
		assignment := assign(joined.Generation, members)
		for _, m := range joined.Members {
			request.GroupAssignment = append(request.GroupAssignment,
				kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment})
		}
	}
	synced, err := request.RequestWith(ctx, g.client.connections.groups)
	if err == nil {
		err = g.explain(synced.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	g.setIdentity(joined.MemberID, joined.Generation)
	return synced.MemberAssignment, nil
}

// Heartbeat returns nil if the group is still as it was in the generation.
func (g *Group) Heartbeat(ctx context.Context, generation int32) error {
	ctx, cancel := context.WithTimeout(ctx, g.timeout/2)
	defer cancel()
	beat := kmsg.NewPtrHeartbeatRequest()
	beat.MemberID, beat.Generation = g.identity()
	if beat.Generation != generation || beat.MemberID == "" {
		return ErrRejoin
	}
	beat.Group = g.name
	answer, err := beat.RequestWith(ctx, g.client.connections.groups)
	if err != nil {
		return err
	}
	return g.explain(answer.ErrorCode)
}

// Leave ends the membership at once, so that the other members need not wait for the timeout.
func (g *Group) Leave(ctx context.Context) error {
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group = g.name
	leave.MemberID, _ = g.identity()
	leave.Members = []kmsg.LeaveGroupRequestMember{{MemberID: leave.MemberID}}
	_, err := leave.RequestWith(ctx, g.client.connections.groups)
	return err
}

func (g *Group) explain(code int16) error {
	err := kerr.ErrorForCode(code)
	switch code {
	case kerr.UnknownMemberID.Code:
		g.setIdentity("", -1)
		return ErrRejoin
	case kerr.MemberIDRequired.Code, kerr.RebalanceInProgress.Code, kerr.IllegalGeneration.Code:
		return ErrRejoin
	case kerr.GroupAuthorizationFailed.Code:
		return fmt.Errorf("%w: give the gateway's principal the right Read on group %s", ErrDenied, g.name)
	case kerr.InvalidSessionTimeout.Code:
		return fmt.Errorf("%w: set cluster_timeout within the brokers' "+
			"group.min.session.timeout.ms and group.max.session.timeout.ms", err)
	case kerr.InconsistentGroupProtocol.Code:
		return fmt.Errorf("group %s belongs to other clients: choose another name for --cluster", g.name)
	default:
		return err
	}
}
