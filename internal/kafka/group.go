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
// whatever its members say. It commits no offsets.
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

func (g *Group) identify(member string, generation int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.member, g.generation = member, generation
}

// Join takes part in a rebalance. One member's assign is given what all have
// said, and what it returns is given to all.
func (g *Group) Join(ctx context.Context, say []byte, assign func(generation int32, said [][]byte) []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*g.timeout+requestTimeout)
	defer cancel()
	// This keeps the search for the coordinator to the cluster's own brokers.
	if _, err := g.client.ClusterID(ctx); err != nil {
		return nil, err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.ProtocolType = g.name, groupProtocol
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(g.timeout.Milliseconds()), int32(g.timeout.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: groupProtocol, Metadata: say}}
	join.MemberID, _ = g.identity()
	joined, err := join.RequestWith(ctx, g.client.connections.groups)
	if err != nil {
		return nil, err
	}
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		g.identify(joined.MemberID, -1)
	}
	if err := g.explain(joined.ErrorCode); err != nil {
		return nil, err
	}
	g.identify(joined.MemberID, -1)

	share := kmsg.NewPtrSyncGroupRequest()
	share.Group, share.Generation, share.MemberID = g.name, joined.Generation, joined.MemberID
	share.ProtocolType, share.Protocol = new(groupProtocol), new(groupProtocol)
	if joined.LeaderID == joined.MemberID {
		var said [][]byte
		for _, m := range joined.Members {
			said = append(said, m.ProtocolMetadata)
		}
		assignment := assign(joined.Generation, said)
		for _, m := range joined.Members {
			share.GroupAssignment = append(share.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment})
		}
	}
	shared, err := share.RequestWith(ctx, g.client.connections.groups)
	if err == nil {
		err = g.explain(shared.ErrorCode)
	}
	if err != nil {
		return nil, err
	}
	g.identify(joined.MemberID, joined.Generation)
	return shared.MemberAssignment, nil
}

// Heartbeat returns nil if the group is still as it was in the generation.
func (g *Group) Heartbeat(ctx context.Context, generation int32) error {
	ctx, cancel := context.WithTimeout(ctx, g.timeout/2)
	defer cancel()
	beat := kmsg.NewPtrHeartbeatRequest()
	if beat.MemberID, beat.Generation = g.identity(); beat.Generation != generation || beat.MemberID == "" {
		return ErrRejoin
	}
	beat.Group = g.name
	answer, err := beat.RequestWith(ctx, g.client.connections.groups)
	if err != nil {
		return err
	}
	return g.explain(answer.ErrorCode)
}

// Leave spares the others the timeout.
func (g *Group) Leave(ctx context.Context) error {
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group = g.name
	leave.MemberID, _ = g.identity()
	leave.Members = []kmsg.LeaveGroupRequestMember{{MemberID: leave.MemberID}}
	_, err := leave.RequestWith(ctx, g.client.connections.groups)
	return err
}

func (g *Group) explain(code int16) error {
	switch err := kerr.ErrorForCode(code); code {
	case kerr.UnknownMemberID.Code:
		g.identify("", -1)
		return ErrRejoin
	case kerr.MemberIDRequired.Code, kerr.RebalanceInProgress.Code, kerr.IllegalGeneration.Code:
		return ErrRejoin
	case kerr.GroupAuthorizationFailed.Code:
		return fmt.Errorf("%w: give the gateway's principal the right Read on group %s", ErrDenied, g.name)
	case kerr.InvalidSessionTimeout.Code:
		return fmt.Errorf("%w: set cluster_timeout within the brokers' group.min.session.timeout.ms and group.max.session.timeout.ms", err)
	case kerr.InconsistentGroupProtocol.Code:
		return fmt.Errorf("group %s belongs to other clients: choose another name for --cluster", g.name)
	default:
		return err
	}
}
